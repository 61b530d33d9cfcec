#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>
#include <functional>
#include <future>
#include <string>
#include <vector>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

int64_t count_files(const ScratchFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

/// Makes a system call fail on this thread, or only where its third argument has one of `flags`.
void refuse(uint32_t call, uint32_t flags = 0) {
  const uint8_t unless_flagged = flags == 0 ? 0 : 1;
  auto steps = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, flags, 0, unless_flagged),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  });
  const sock_fprog program = {.len = steps.size(), .filter = steps.data()};
  ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

/// The parameter is whether the file system seems to have unnamed files, which NFS lacks.
class Drafts : public testing::TestWithParam<bool> {
 protected:
  static std::future<void> on_a_thread(std::function<void()> work) {
    return std::async(std::launch::async, [work = std::move(work), has_unnamed = GetParam()] {
      if (!has_unnamed) {
        refuse(SYS_openat, O_TMPFILE & ~O_DIRECTORY);
      }
      work();
    });
  }
};

INSTANTIATE_TEST_SUITE_P(UnnamedOrNot, Drafts, testing::Bool());

TEST_P(Drafts, OneThatIsLeftOverIsRemovedByTheNextWrite) {
  const ScratchFolder folder;
  const fs::path file = folder.write("notes", "old");
  const auto write_and_die = [&] {
    refuse(SYS_rename);
    refuse(SYS_unlink);
    write_file(file, "lost");
  };
  EXPECT_THROW(on_a_thread(write_and_die).get(), Error);
  EXPECT_EQ(read_file(file), "old");
  EXPECT_EQ(count_files(folder), 2);

  on_a_thread([&] { write_file(file, "new"); }).get();
  EXPECT_EQ(read_file(file), "new");
  EXPECT_EQ(count_files(folder), 1);
}

TEST_P(Drafts, WritersOfOneFileSpareEachOthers) {
  const ScratchFolder folder;
  std::vector<std::future<void>> writers;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    writers.push_back(on_a_thread([&folder, letter] {
      for (int round = 0; round < 20; ++round) {
        write_file(folder / "notes", std::string(1000, letter));
        const std::string text = read_file(folder / "notes");
        EXPECT_EQ(text, std::string(1000, text.at(0)));
      }
    }));
  }

  for (std::future<void>& writer : writers) {
    writer.get();
  }
  EXPECT_EQ(count_files(folder), 1);
}

TEST(WriteFile, FollowsALinkAndKeepsPermissions) {
  const ScratchFolder folder;
  fs::create_symlink("file", folder / "link");
  write_file(folder / "link", "first");
  fs::permissions(folder / "file", fs::perms::owner_all);
  write_file(folder / "link", "second");

  EXPECT_EQ(read_file(folder / "file"), "second");
  EXPECT_EQ(fs::status(folder / "file").permissions(), fs::perms::owner_all);
}

TEST(Writing, CutsNoPathOrNameAtANul) {
  const ScratchFolder folder;
  const std::string name("a\0b", 3);
  GraphBuilder builder(runtime());
  builder.output("y", builder.input(name, DType::float32, {1}));
  const Graph graph = builder.finish();

  EXPECT_THAT([&] { write_file(folder / name, ""); }, Rejects("NUL"));
  EXPECT_THAT([&] { runtime().write_graph(folder / "m.onnx", graph); }, Rejects("NUL"));
  EXPECT_THAT([&] { runtime().write_tensors(folder / "t.safetensors", {{name, scalar(1)}}); },
              Rejects("NUL"));
  EXPECT_EQ(count_files(folder), 0);
}

}  // namespace
}  // namespace tenon::test
