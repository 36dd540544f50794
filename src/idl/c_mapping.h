// How the IDL's types and methods are written in C.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "idl/model.h"

namespace hexkiln::idl {

// "int32_t name[3]".
std::string Declarator(const Type& type, std::string_view name);

// One parameter of a C function; a sequence or a DMA handle becomes several.
struct CParameter {
  std::string declaration;
  std::string name;
  bool by_address = false;  // it points to the value, or is an array
};

std::vector<CParameter> CParameters(const Variable& parameter, const std::string& name);

// A structure's members for one variable, a line each.
std::string MemberLines(const Type& type, const std::string& name, bool read_only = false);

// "int calculator_sum(remote_handle64 _h, const int32_t* values, int valuesLen)".
std::string Prototype(const Interface& interface, const Method& method);

std::string UriOf(const Interface& interface);

}  // namespace hexkiln::idl
