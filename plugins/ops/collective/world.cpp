#include "world.hpp"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <tenon/sdk/text.hpp>

namespace tenon::collective {
namespace {

using namespace sdk;

void check_mpi(int code) {
  if (code != MPI_SUCCESS) {
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    throw Failure(TENON_IO_ERROR, to_text("MPI failed: ", std::string_view(text.data(), length)));
  }
}

/// A process that fails leaves at once, so that the launcher ends the others. Finalising would wait
/// for them while they wait for it. A forked child leaves MPI to its parent.
void finalize_on_success(int exit_status, void* process) {
  if (*static_cast<const pid_t*>(process) != getpid()) {
    return;
  }

  int has_ended = 0;
  MPI_Finalized(&has_ended);
  if (exit_status == 0 && has_ended == 0) {
    MPI_Finalize();
  }
}

/// MPI deletes the attributes of MPI_COMM_SELF as it begins to finalise, whoever asks it to.
void free_on_finalize(MPI_Comm* communicator) {
  const auto release = [](MPI_Comm, int, void* value, void*) {
    return MPI_Comm_free(static_cast<MPI_Comm*>(value));
  };
  int key = MPI_KEYVAL_INVALID;
  check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release, &key, nullptr));
  check_mpi(MPI_Comm_set_attr(MPI_COMM_SELF, key, communicator));
  check_mpi(MPI_Comm_free_keyval(&key));
}

/// A dtype that is only moved takes any type of its size.
MPI_Datatype mpi_type(DType dtype) {
  switch (dtype) {
    case DType::int8:
      return MPI_INT8_T;
    case DType::int16:
      return MPI_INT16_T;
    case DType::int32:
      return MPI_INT32_T;
    case DType::int64:
      return MPI_INT64_T;
    case DType::uint32:
      return MPI_UINT32_T;
    case DType::uint64:
      return MPI_UINT64_T;
    case DType::float32:
      return MPI_FLOAT;
    case DType::float64:
      return MPI_DOUBLE;
    default:
      return element_bytes(dtype) == 1 ? MPI_UINT8_T : MPI_UINT16_T;
  }
}

}  // namespace

World& World::instance() {
  static World world;
  return world;
}

World::World() : process_(getpid()) {
  int has_started = 0;
  check_mpi(MPI_Initialized(&has_started));
  if (has_started == 0) {
    int provided = 0;
    check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
    on_exit(finalize_on_success, &process_);
  }

  check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &communicator_));
  free_on_finalize(&communicator_);
  check_mpi(MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN));
  check_mpi(MPI_Comm_rank(communicator_, &rank_));
  check_mpi(MPI_Comm_size(communicator_, &size_));
}

std::unique_lock<std::mutex> World::take_turn() {
  if (process_ != getpid()) {
    unsupported("this process was forked after MPI started, and so is no part of the job");
  }
  return std::unique_lock(mutex_);
}

int World::agree_on(std::string_view action, TensorView own) const {
  const std::string call = to_text(action, " of ", own.dtype(), " ", tuple_text(own.shape()));
  int64_t digest = 0;
  for (const char letter : call) {
    constexpr int64_t kPrime = (int64_t{1} << 55) - 55;
    digest = ((digest * 131) + letter) % kPrime;
  }

  std::array<int64_t, 2> extremes = {digest, -digest};
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, extremes.data(), 2, MPI_INT64_T, MPI_MAX, communicator_));
  require(extremes[0] == -extremes[1], "the processes do not all make the same call\nrank ", rank_,
          " asks for the ", call);
  if (own.count() > INT_MAX) {
    unsupported("the tensor exceeds MPI's limit of ", INT_MAX, " elements");
  }
  return static_cast<int>(own.count());
}

void World::all_sum(TensorView own, TensorView result) {
  const std::unique_lock turn = take_turn();
  const int count = agree_on("sum", own);
  if (count > 0) {
    check_mpi(MPI_Allreduce(own.data(), result.data(), count, mpi_type(own.dtype()), MPI_SUM,
                            communicator_));
  }
}

void World::broadcast(TensorView own, TensorView result, int root) {
  const std::unique_lock turn = take_turn();
  const int count = agree_on(to_text("broadcast from ", root), own);
  if (count > 0) {
    std::memcpy(result.data(), own.data(), own.bytes());
    check_mpi(MPI_Bcast(result.data(), count, mpi_type(own.dtype()), root, communicator_));
  }
}

void World::all_gather(TensorView own, TensorView result) {
  const std::unique_lock turn = take_turn();
  const int count = agree_on("gathering", own);
  if (count > 0) {
    const MPI_Datatype type = mpi_type(own.dtype());
    check_mpi(MPI_Allgather(own.data(), count, type, result.data(), count, type, communicator_));
  }
}

}  // namespace tenon::collective
