#pragma once

#include <tenon/abi.h>

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/digest.hpp"
#include "dims/interval.hpp"
#include "dims/polynomial.hpp"

namespace tenon::detail {

/// The expressions that dims are handles to, and what their symbols are bound to.
///
/// An expression is a polynomial over atoms, and an atom is a symbol or a floor division, maximum,
/// minimum or broadcast of two dims. Each is stored once, so equal forms have equal handles.
class DimStore {
 public:
  /// Where a symbol comes from. Of two that are equal, the one that is listed first survives.
  enum class Origin : uint8_t { named_input, input, inner };

  /// A symbol that has been bound, and the number that `set_binder` had then.
  struct Binding {
    TenonDim symbol;
    int32_t binder;
  };

  /// The store of this thread's DimScope, or else one without symbols.
  static DimStore& current();

  TenonDim make_symbol(std::string name, Origin origin, Interval bounds = kAnySize);

  /// The result in canonical form, or TENON_DIM_UNKNOWN if it overflows or is too involved.
  TenonDim apply(TenonDimOperation operation, TenonDim left, TenonDim right);

  /// The dim with every bound symbol replaced.
  TenonDim resolve(TenonDim dim);

  /// States an equality, and gives the better known side; or nothing if they provably differ.
  std::optional<TenonDim> unify(TenonDim left, TenonDim right);

  /// Makes `unify` bind no symbol from now on, for a user who checks equalities on numbers.
  void keep_symbols_free() { may_bind_ = false; }

  /// Sets the number that later bindings are blamed on.
  void set_binder(int32_t binder) { binder_ = binder; }

  /// The same expression in `target`, with what `replacement` gives for each symbol.
  TenonDim translate(TenonDim dim, DimStore& target,
                     const std::function<TenonDim(TenonDim)>& replacement) const;

  [[nodiscard]] Interval bounds(TenonDim dim) const;

  /// The latest origin of any symbol in it. An unknown dim counts as inner.
  [[nodiscard]] Origin origin(TenonDim dim) const;

  [[nodiscard]] std::vector<Binding> bindings_in(TenonDim dim) const;

  /// As Python would write it, such as "(height + 1) // 2".
  [[nodiscard]] std::string text(TenonDim dim) const;

 private:
  static constexpr TenonDimOperation kSymbol = -1;

  struct Atom {
    TenonDimOperation operation = kSymbol;
    TenonDim left = 0;
    TenonDim right = 0;
    Interval bounds = {};
    Origin origin = Origin::inner;
    int weight = 1;

    /// The expression that is this atom alone.
    TenonDim alone = 0;

    // Of a symbol.
    std::string name = {};
    std::optional<TenonDim> binding = {};
    int32_t binder = -1;
  };

  struct Expression {
    Polynomial terms;
    Interval bounds;
    Origin origin;

    /// How many terms and atoms it has, those within atoms included.
    int weight;

    /// Its resolved form, as of that many bindings.
    TenonDim resolved;
    int64_t resolved_at;
  };

  [[nodiscard]] size_t index_of(TenonDim handle) const;
  [[nodiscard]] Polynomial terms_of(TenonDim dim) const;
  [[nodiscard]] int weight_of(TenonDim dim) const;

  /// The atom that a dim consists of, if it is one of this operation.
  [[nodiscard]] const Atom* sole_atom(TenonDim dim, TenonDimOperation operation) const;

  void collect_symbols(TenonDim dim, std::vector<int32_t>& symbols) const;
  [[nodiscard]] std::string atom_text(const Atom& atom) const;

  TenonDim intern(const std::optional<Polynomial>& terms);
  TenonDim add_atom(Atom atom);
  TenonDim intern_atom(TenonDimOperation operation, TenonDim left, TenonDim right);

  // The algebra, in simplify.cpp.
  TenonDim floor_divide(TenonDim dividend, TenonDim divisor);
  TenonDim floor_divide_by_number(TenonDim dividend, int64_t divisor);
  TenonDim extreme(TenonDimOperation operation, TenonDim left, TenonDim right);
  TenonDim broadcast(TenonDim left, TenonDim right);
  bool surely_at_least(TenonDim high, TenonDim low, int effort);
  bool absorbs(TenonDim wide, TenonDim narrow);
  bool surely_differ(TenonDim left, TenonDim right);

  bool try_bind(TenonDim symbol, TenonDim value);

  std::deque<Atom> atoms_;
  std::deque<Expression> expressions_;
  std::unordered_map<Digest, TenonDim, Digest::Hash> interned_;
  int64_t binding_count_ = 0;
  int32_t binder_ = -1;
  int resolve_depth_ = 0;
  bool may_bind_ = true;
};

/// Makes a store this thread's current one, for as long as it lives.
class DimScope {
 public:
  explicit DimScope(DimStore& store);
  DimScope(const DimScope&) = delete;
  DimScope& operator=(const DimScope&) = delete;
  ~DimScope();

 private:
  DimStore* outer_;
};

/// Fills in the host's functions on dims.
void connect_dim_functions(TenonHost& host);

}  // namespace tenon::detail
