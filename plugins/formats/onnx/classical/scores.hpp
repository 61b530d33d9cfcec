/// How the raw scores of a classical model become its outputs. Where ONNX is vague, as it is about
/// a lone score, converters write for what ONNX Runtime does.
#pragma once

#include <cstdint>

#include "importer.hpp"

namespace tenon::onnx_format::classical {

/// In the order of TreeEnsemble's codes.
enum class PostTransform : uint8_t { none, softmax, logistic, softmax_zero, probit };

/// The attribute `post_transform`, where that is a string.
PostTransform post_transform_of(const ImportNode& node);

/// Transforms rows of `width` scores. Only a probit changes a lone score.
Value transformed(const ImportNode& node, Value scores, int64_t width, PostTransform transform);

/// What a binary classifier's lone score says of its second class.
enum class LoneScore : uint8_t { margin, probability };

/// The transformed scores of both classes. Under a logistic, any score is a margin.
Value both_classes(const ImportNode& node, Value score, LoneScore kind, PostTransform transform);

/// The labels of a classifier, of which it has at least one.
Ints class_labels(const ImportNode& node, const char* name);

/// Makes output 0 the label of each row's highest score, or of the first of those.
void emit_best_label(const ImportNode& node, Ints labels, Value scores);

/// Makes output 0 the second label where a lone score exceeds `threshold`, and else the first.
void emit_binary_label(const ImportNode& node, Ints labels, Value score, double threshold);

/// Makes an output of scores, in float32.
void emit_scores(const ImportNode& node, Value scores, int index);

}  // namespace tenon::onnx_format::classical
