#include "service.hpp"

#include <utility>

namespace server {
namespace {

using tenon::DType;
using tenon::ErrorCode;
using tenon::Tensor;

tenon::Runtime open_runtime(const ServiceOptions& options) {
  return tenon::Runtime({.thread_pool = options.pool,
                         .allocator = options.allocator,
                         .memory_budget = options.memory_budget,
                         .log = options.log,
                         .search_plugins = false,
                         .plugin_folders = {options.plugin_folder}});
}

Status status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_input:
      return Status::bad_request;
    case ErrorCode::unsupported:
      return Status::not_implemented;
    case ErrorCode::cancelled:
      return Status::timed_out;
    case ErrorCode::out_of_memory:
      return Status::overloaded;
    default:
      return Status::internal_error;
  }
}

}  // namespace

Service::Service(std::span<const std::byte> model, const std::string& name, ServiceOptions options)
    : options_(std::move(options)),
      runtime_(open_runtime(options_)),
      function_(runtime_.compile(runtime_.read_graph(model, name).select({"score"}),
                                 {.plan_cache_size = options_.plan_cache_size})),
      width_(function_.graph().inputs().at(0).shape.sizes().at(1).value()) {}

Status Service::score(std::span<const float> features, std::span<float> scores,
                      const tenon::Cancellation& cancellation) const {
  if (std::ssize(features) % width_ != 0) {
    return Status::bad_request;
  }

  try {
    // A function never writes to its inputs.
    const Tensor in =
        Tensor::over(runtime_, DType::float32, {std::ssize(features) / width_, width_},
                     const_cast<float*>(features.data()));
    const Tensor out =
        Tensor::over(runtime_, DType::float32, {std::ssize(scores), 1}, scores.data());
    function_({{"features", in}}, {.outputs = {{"score", out}}, .cancellation = cancellation});
    return Status::ok;
  } catch (const tenon::Error& error) {
    if (options_.log) {
      options_.log(tenon::LogLevel::warning, error.what());
    }
    return status_of(error.code());
  }
}

void Service::warm(int64_t rows) const {
  function_.warm({{.name = "features", .shape = {rows, width_}}});
}

void Service::trim() const {
  function_.trim();
  runtime_.trim();
}

}  // namespace server
