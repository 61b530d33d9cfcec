/// What a child tells its parent. It announces each step, so that the parent can tell which one
/// crashed or hung.
#pragma once

namespace tenon::opctl::check {

/// The kinds of message, with the fields that follow.
inline constexpr const char* kCaseMessage = "case";        ///< The case's text, or none.
inline constexpr const char* kStepMessage = "step";        ///< What is about to be checked.
inline constexpr const char* kPassMessage = "pass";        ///< Each property that the case had.
inline constexpr const char* kFindingMessage = "finding";  ///< A property, and how it is violated.

/// The case was tried for races, and has so many elements.
inline constexpr const char* kRacedMessage = "raced";

/// How many orders of calls there are to try, and a digest of the case's outputs.
inline constexpr const char* kOrdersMessage = "orders";
inline constexpr const char* kDigestMessage = "digest";

/// These have no fields. The case's outputs were compared, or rounding left a comparison open.
inline constexpr const char* kComparedMessage = "compared";
inline constexpr const char* kInconclusiveMessage = "inconclusive";

/// Nor have these. A kernel split a loop, or only kernels that are not under check took the case.
inline constexpr const char* kSplitMessage = "split";
inline constexpr const char* kElsewhereMessage = "elsewhere";

}  // namespace tenon::opctl::check
