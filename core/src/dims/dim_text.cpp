#include "base/extents.hpp"
#include "base/raise.hpp"
#include "base/strings.hpp"
#include "dims/dim_store.hpp"

namespace tenon::detail {

std::string DimStore::atom_text(const Atom& atom) const {
  const auto operand = [this](TenonDim dim) {
    const bool is_word = is_known(dim) || sole_atom(dim, kSymbol) != nullptr;
    return is_word ? text(dim) : "(" + text(dim) + ")";
  };

  switch (atom.operation) {
    case kSymbol:
      return atom.name;
    case TENON_DIM_FLOOR_DIVIDE:
      return operand(atom.left) + " // " + operand(atom.right);
    case TENON_DIM_MAX:
      return format("max({}, {})", text(atom.left), text(atom.right));
    case TENON_DIM_MIN:
      return format("min({}, {})", text(atom.left), text(atom.right));
    default:
      return format("broadcast({}, {})", text(atom.left), text(atom.right));
  }
}

std::string DimStore::text(TenonDim dim) const {
  if (is_known(dim) || dim == TENON_DIM_UNKNOWN) {
    return is_known(dim) ? std::to_string(dim) : "?";
  }

  std::string sum;
  for (const auto& [monomial, coefficient] : expressions_[index_of(dim)].terms) {
    std::vector<std::string> factors;
    if (monomial.empty() || std::abs(coefficient) != 1) {
      factors.push_back(std::to_string(std::abs(coefficient)));
    }

    const bool stands_alone = monomial.size() == 1 && coefficient == 1;
    for (const int32_t number : monomial) {
      const Atom& atom = atoms_[number];
      const bool needs_brackets = atom.operation == TENON_DIM_FLOOR_DIVIDE && !stands_alone;
      factors.push_back(needs_brackets ? "(" + atom_text(atom) + ")" : atom_text(atom));
    }

    if (coefficient < 0) {
      sum += sum.empty() ? "-" : " - ";
    } else if (!sum.empty()) {
      sum += " + ";
    }
    sum += join(factors, "*");
  }
  return sum;
}

}  // namespace tenon::detail
