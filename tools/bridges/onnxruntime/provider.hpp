#pragma once

#include <span>

#include "values.hpp"

namespace tenon::ort {

inline constexpr const char* kProviderName = "TenonExecutionProvider";

/// One session's execution provider. It claims what Tenon can import, and compiles each part.
class Provider : public OrtEp {
 public:
  Provider(const Runtime& runtime, const OrtLogger* logger);

 private:
  void claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims) const;
  void compile(const OrtGraph** graphs, const OrtNode** nodes,
               std::span<OrtNodeComputeInfo*> results) const;

  Runtime runtime_;
  Ort::Logger logger_;
};

}  // namespace tenon::ort
