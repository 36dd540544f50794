// Where each parameter travels, by the rules of Qualcomm's qaic (github.com/qualcomm/QAIC).
// include/hexkiln/fastrpc/layout.h is the form that this takes in generated code.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "idl/model.h"

namespace hexkiln::idl {

struct Layout;

struct Field {
  const Type* type;
  Mode mode;
  std::string path;  // in the layout's C structure: "hkrpc_0.name"; empty if it is all of it
  uint64_t in_at = 0;
  uint64_t out_at = 0;
  const Layout* element = nullptr;  // of a sequence whose elements are not flat
};

// A method's parameters, or one element of a sequence.
struct Layout {
  std::string name;
  std::string c_type;
  uint64_t in_bytes = 0;
  uint64_t out_bytes = 0;
  std::vector<Field> fields;
};

// The member that holds a parameter in its method's C structure.
std::string ParameterSlot(size_t index);

class WirePlan {
 public:
  // Fails if no call of the method could keep to the transport's limits.
  Result<Layout> PlanMethod(const Interface& interface, size_t index);

  // Those that the methods planned so far refer to, each after the ones that it refers to.
  const std::deque<Layout>& elements() const { return elements_; }

 private:
  struct Blocks;

  Status Place(const Type& type, Mode mode, const std::string& path, Blocks& blocks);
  Result<const Layout*> PlanElement(const Type& type, Mode mode);
  Result<Layout> Finish(Blocks blocks, std::string name, std::string c_type) const;

  std::deque<Layout> elements_;
  std::map<std::pair<std::string, Mode>, const Layout*> known_elements_;
  size_t described_bytes_ = 0;
  Location where_;
};

}  // namespace hexkiln::idl
