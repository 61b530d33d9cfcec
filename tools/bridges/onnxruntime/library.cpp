// The functions by which ONNX Runtime knows a library of custom operators, and one of providers.

#include <algorithm>
#include <span>
#include <string>

#include "host_version.hpp"
#include "offer.hpp"
#include "provider.hpp"

namespace tenon::ort {
namespace {

/// Marks session options that have the custom domains, as ONNX Runtime takes none twice. It is also
/// an option of the provider, which ONNX Runtime copies there under the longer name.
constexpr const char* kHasOperators = "has_operators";
constexpr const char* kSessionHasOperators = "ep.tenonexecutionprovider.has_operators";

/// Runs the body of an entry point, if this ONNX Runtime has all the functions that are needed.
template <typename Body>
OrtStatus* enter(const OrtApiBase* base, const Body& body) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    const std::string message = "Tenon needs ONNX Runtime 1." + std::to_string(ORT_API_VERSION) +
                                " or later, but this is " + base->GetVersionString();
    return base->GetApi(1)->CreateStatus(ORT_FAIL, message.c_str());
  }
  Ort::InitApi(api);
  host_version = base->GetVersionString();
  return guarded(body);
}

void add_domains(OrtSessionOptions* raw) {
  Ort::UnownedSessionOptions options(raw);
  if (!options.HasConfigEntry(kSessionHasOperators)) {
    for (const auto& [name, domain] : Offer::current().domains()) {
      options.Add(domain);
    }
    options.AddConfigEntry(kSessionHasOperators, "1");
  }
}

/// Makes a provider for each session, and brings the custom domains with it.
class Factory : public OrtEpFactory {
 public:
  Factory() : OrtEpFactory{} {
    ort_version_supported = ORT_API_VERSION;
    GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
    GetVendor = [](const OrtEpFactory*) noexcept { return "Tenon"; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory*) noexcept { return TENON_VERSION; };
    GetSupportedDevices = &choose_cpu;
    offer_domains();
    leave_memory_to_the_host();

    CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const*,
                  const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions*,
                  const OrtLogger* logger, OrtEp** provider) noexcept {
      return guarded([&] { *provider = new Provider(offer_of(self).runtime(), logger); });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
      delete static_cast<Provider*>(provider);
    };
  }

 private:
  static const Offer& offer_of(OrtEpFactory* self) { return static_cast<Factory*>(self)->offer_; }

  static OrtStatus* choose_cpu(OrtEpFactory* self, const OrtHardwareDevice* const* devices,
                               size_t count, OrtEpDevice** chosen, size_t room,
                               size_t* chosen_count) noexcept {
    *chosen_count = 0;
    for (const OrtHardwareDevice* device : std::span(devices, count)) {
      if (room > 0 && Ort::GetApi().HardwareDevice_Type(device) == OrtHardwareDeviceType_CPU) {
        *chosen_count = 1;
        return guarded([&] {
          Ort::KeyValuePairs options;
          options.Add(kHasOperators, "1");
          Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(self, device, nullptr, options, chosen));
        });
      }
    }
    return nullptr;
  }

  void offer_domains() {
    GetNumCustomOpDomains = [](OrtEpFactory* self, size_t* count) noexcept -> OrtStatus* {
      *count = offer_of(self).domains().size();
      return nullptr;
    };
    GetCustomOpDomains = [](OrtEpFactory* self, OrtCustomOpDomain** domains,
                            size_t /*count*/) noexcept -> OrtStatus* {
      for (const auto& [name, domain] : offer_of(self).domains()) {
        *domains++ = domain;
      }
      return nullptr;
    };
  }

  void leave_memory_to_the_host() {
    CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                         OrtAllocator** allocator) noexcept -> OrtStatus* {
      *allocator = nullptr;
      return nullptr;
    };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
      *transfer = nullptr;
      return nullptr;
    };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  }

  const Offer& offer_ = Offer::current();
};

}  // namespace
}  // namespace tenon::ort

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  return tenon::ort::enter(base, [&] { tenon::ort::add_domains(options); });
}

extern "C" OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                        const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                        size_t room, size_t* count) {
  return tenon::ort::enter(base, [&] {
    *count = std::min<size_t>(room, 1);
    if (*count > 0) {
      factories[0] = new tenon::ort::Factory;
    }
  });
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<tenon::ort::Factory*>(factory);
  return nullptr;
}
