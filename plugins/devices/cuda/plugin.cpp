#include <tenon/device.hpp>

#include "cuda_device.hpp"
#include "fusion.hpp"

TENON_PLUGIN(cuda, "1.0.0", plugin,
             TENON_PROVIDES_DEVICES("cuda") TENON_ON_DEMAND TENON_JOINS_BATCHES) {
  constexpr int kDLCUDA = 2;
  tenon::sdk::add_device<tenon::cuda::CudaDevice>(
      plugin, "cuda",
      {.dlpack_type = kDLCUDA, .fusion = tenon::sdk::fusion_kernel<tenon::cuda::Fusion>()});
}
