// The base of tests that need qemu-hexagon.
#pragma once

#include <gtest/gtest.h>

#include <string>

namespace hexkiln::test {

// Looks in build/tools, then on PATH. Without QEMU the test is skipped, or fails if CI=true.
class QemuTest : public ::testing::Test {
 protected:
  void SetUp() override;

  std::string qemu;
};

}  // namespace hexkiln::test
