#include "plugin/inspection.hpp"

#include <utility>

namespace tenon::detail {

struct InspectedKernel {
  Inspector* inspector;
  KernelInfo info;
  TenonKernelDef original;
};

namespace {

template <auto kInspection, auto kPhase>
TenonStatus call_inspected(TenonKernelCall* call) {
  auto* kernel = static_cast<InspectedKernel*>(call->context->data);
  call->context->data = kernel->original.data;
  const TenonStatus status =
      (kernel->inspector->*kInspection)(kernel->info, *call, kernel->original.*kPhase);
  call->context->data = kernel;
  return status;
}

/// Gives what the kernel leads to from now on.
std::shared_ptr<InspectedKernel> divert(TenonKernelDef& kernel, KernelInfo info,
                                        Inspector& inspector) {
  if (kernel.run == nullptr) {
    return nullptr;
  }

  auto inspected = std::make_shared<InspectedKernel>(
      InspectedKernel{.inspector = &inspector, .info = std::move(info), .original = kernel});
  kernel.data = inspected.get();
  kernel.run = &call_inspected<&Inspector::run, &TenonKernelDef::run>;
  if (kernel.prepare != nullptr) {
    kernel.prepare = &call_inspected<&Inspector::prepare, &TenonKernelDef::prepare>;
  }
  return inspected;
}

}  // namespace

void submit_to_inspector(Offer& offer, Inspector& inspector) {
  std::erase_if(offer.implementations,
                [&](const auto& offered) { return !inspector.admits_kernel(offered->info()); });
  for (const auto& offered : offer.implementations) {
    offered->inspected = divert(offered->kernel, offered->info(), inspector);
  }
  for (const auto& kind : offer.devices) {
    kind->inspected_fusion =
        divert(kind->fusion,
               {.device = kind->name, .plugin = kind->plugin->info.name, .dtypes = {}}, inspector);
  }
}

}  // namespace tenon::detail
