#include "dims/dim_store.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/extents.hpp"
#include "base/raise.hpp"

namespace tenon::detail {
namespace {

/// Past this an expression helps nobody, and it is given up for a fresh symbol.
constexpr int kMostWeight = 96;

/// A longer chain of bindings is resolved in stages, which keeps the stack small.
constexpr int kMostResolveDepth = 64;

constinit thread_local DimStore* scoped_store = nullptr;

/// These functions of the host have no context to fail in, so a bad handle gives `fallback`.
template <typename Result, typename Query>
Result ask_current_store(Result fallback, const Query& query) noexcept {
  try {
    return query(DimStore::current());
  } catch (...) {
    return fallback;
  }
}

}  // namespace

DimScope::DimScope(DimStore& store) : outer_(std::exchange(scoped_store, &store)) {}

DimScope::~DimScope() { scoped_store = outer_; }

DimStore& DimStore::current() {
  // It never changes, as only symbols can give rise to expressions.
  static DimStore without_symbols;
  return scoped_store != nullptr ? *scoped_store : without_symbols;
}

size_t DimStore::index_of(TenonDim handle) const {
  const auto index = static_cast<size_t>(handle - TENON_DIM_UNKNOWN - 1);
  if (index >= expressions_.size()) {
    blame_plugin("it uses a symbolic size that belongs to another call");
  }
  return index;
}

Polynomial DimStore::terms_of(TenonDim dim) const {
  if (is_known(dim)) {
    return dim == 0 ? Polynomial() : Polynomial{{Monomial(), dim}};
  }
  return expressions_[index_of(dim)].terms;
}

int DimStore::weight_of(TenonDim dim) const {
  return is_known(dim) ? 0 : expressions_[index_of(dim)].weight;
}

Interval DimStore::bounds(TenonDim dim) const {
  if (is_known(dim)) {
    return {.lowest = dim, .highest = dim};
  }
  return dim == TENON_DIM_UNKNOWN ? Interval() : expressions_[index_of(dim)].bounds;
}

DimStore::Origin DimStore::origin(TenonDim dim) const {
  if (is_known(dim)) {
    return Origin::named_input;
  }
  return dim == TENON_DIM_UNKNOWN ? Origin::inner : expressions_[index_of(dim)].origin;
}

const DimStore::Atom* DimStore::sole_atom(TenonDim dim, TenonDimOperation operation) const {
  if (!is_symbolic(dim)) {
    return nullptr;
  }
  const Atom& first = atoms_[expressions_[index_of(dim)].terms.begin()->first.front()];
  return first.alone == dim && first.operation == operation ? &first : nullptr;
}

TenonDim DimStore::intern(const std::optional<Polynomial>& terms) {
  if (!terms) {
    return TENON_DIM_UNKNOWN;
  }
  if (terms->empty() || terms->begin()->first.empty()) {
    return is_known(constant_term(*terms)) ? constant_term(*terms) : TENON_DIM_UNKNOWN;
  }

  const auto handle = static_cast<TenonDim>(TENON_DIM_UNKNOWN + 1 + std::ssize(expressions_));
  Expression expression{.terms = *terms,
                        .bounds = {.lowest = 0, .highest = 0},
                        .origin = Origin::named_input,
                        .weight = 0,
                        .resolved = handle,
                        .resolved_at = 0};
  Digest key;
  for (const auto& [monomial, coefficient] : *terms) {
    key.add(coefficient).add_bytes(monomial.data(), monomial.size() * sizeof(int32_t));
    Interval term = bounds(coefficient);
    for (const int32_t atom : monomial) {
      term = combine(TENON_DIM_MULTIPLY, term, atoms_[atom].bounds);
      expression.origin = std::max(expression.origin, atoms_[atom].origin);
      expression.weight += atoms_[atom].weight;
    }
    expression.bounds = combine(TENON_DIM_ADD, expression.bounds, term);
    ++expression.weight;
  }
  if (expression.weight > kMostWeight ||
      !std::ranges::all_of(*terms, [](const auto& term) { return is_known(term.second); })) {
    return TENON_DIM_UNKNOWN;
  }

  const auto [entry, is_new] = interned_.emplace(key, handle);
  if (is_new) {
    expressions_.push_back(std::move(expression));
  }
  return entry->second;
}

TenonDim DimStore::add_atom(Atom atom) {
  const auto number = static_cast<int32_t>(atoms_.size());
  atoms_.push_back(std::move(atom));
  return atoms_.back().alone = intern(Polynomial{{{number}, 1}});
}

TenonDim DimStore::make_symbol(std::string name, Origin origin, Interval bounds) {
  return add_atom({.bounds = bounds, .origin = origin, .name = std::move(name)});
}

TenonDim DimStore::intern_atom(TenonDimOperation operation, TenonDim left, TenonDim right) {
  const Digest key = Digest().add_text("atom").add(operation).add(left).add(right);
  if (const auto found = interned_.find(key); found != interned_.end()) {
    return found->second;
  }

  const TenonDim alone = add_atom({.operation = operation,
                                   .left = left,
                                   .right = right,
                                   .bounds = combine(operation, bounds(left), bounds(right)),
                                   .origin = std::max(origin(left), origin(right)),
                                   .weight = 1 + weight_of(left) + weight_of(right)});
  return interned_[key] = alone;
}

TenonDim DimStore::translate(TenonDim dim, DimStore& target,
                             const std::function<TenonDim(TenonDim)>& replacement) const {
  if (!is_symbolic(dim)) {
    return dim;
  }

  TenonDim sum = 0;
  for (const auto& [monomial, coefficient] : expressions_[index_of(dim)].terms) {
    TenonDim product = coefficient;
    for (const int32_t number : monomial) {
      const Atom& atom = atoms_[number];
      const TenonDim factor =
          atom.operation == kSymbol
              ? replacement(atom.alone)
              : target.apply(atom.operation, translate(atom.left, target, replacement),
                             translate(atom.right, target, replacement));
      product = target.apply(TENON_DIM_MULTIPLY, product, factor);
    }
    sum = target.apply(TENON_DIM_ADD, sum, product);
  }
  return sum;
}

TenonDim DimStore::resolve(TenonDim dim) {
  if (!is_symbolic(dim)) {
    return dim;
  }
  Expression& expression = expressions_[index_of(dim)];
  if (expression.resolved_at == binding_count_ || resolve_depth_ >= kMostResolveDepth) {
    return expression.resolved;
  }

  ++resolve_depth_;
  const TenonDim resolved = translate(expression.resolved, *this, [this](TenonDim symbol) {
    const std::optional<TenonDim>& binding = sole_atom(symbol, kSymbol)->binding;
    return binding ? resolve(*binding) : symbol;
  });
  --resolve_depth_;

  // A form that has grown too involved is kept as it was, which is just as true.
  expression.resolved = resolved == TENON_DIM_UNKNOWN ? expression.resolved : resolved;
  expression.resolved_at = binding_count_;
  return expression.resolved;
}

void DimStore::collect_symbols(TenonDim dim, std::vector<int32_t>& symbols) const {
  if (!is_symbolic(dim)) {
    return;
  }
  for (const auto& [monomial, coefficient] : expressions_[index_of(dim)].terms) {
    for (const int32_t number : monomial) {
      const Atom& atom = atoms_[number];
      if (atom.operation == kSymbol) {
        symbols.push_back(number);
      }
      collect_symbols(atom.left, symbols);
      collect_symbols(atom.right, symbols);
    }
  }
}

std::vector<DimStore::Binding> DimStore::bindings_in(TenonDim dim) const {
  std::vector<int32_t> symbols;
  collect_symbols(dim, symbols);

  std::vector<Binding> bindings;
  for (const int32_t number : symbols) {
    if (atoms_[number].binding) {
      bindings.push_back({.symbol = atoms_[number].alone, .binder = atoms_[number].binder});
    }
  }
  return bindings;
}

bool DimStore::try_bind(TenonDim symbol, TenonDim value) {
  const Atom* atom = sole_atom(symbol, kSymbol);
  if (!may_bind_ || atom == nullptr || atom->binding || origin(value) > atom->origin) {
    return false;
  }

  std::vector<int32_t> symbols;
  collect_symbols(value, symbols);
  const auto closes_cycle = [&](int32_t other) {
    return atoms_[other].alone == symbol || atoms_[other].binding.has_value();
  };
  if (std::ranges::any_of(symbols, closes_cycle)) {
    return false;
  }

  Atom& bound = atoms_[expressions_[index_of(symbol)].terms.begin()->first.front()];
  bound.binding = value;
  bound.binder = binder_;
  ++binding_count_;
  return true;
}

std::optional<TenonDim> DimStore::unify(TenonDim left, TenonDim right) {
  left = resolve(left);
  right = resolve(right);
  if (left == right || right == TENON_DIM_UNKNOWN) {
    return left;
  }
  if (left == TENON_DIM_UNKNOWN) {
    return right;
  }
  if (surely_differ(left, right)) {
    return std::nullopt;
  }

  // Handles rise with age, so the later symbol is tried first.
  const auto [earlier, later] = std::minmax(left, right);
  if (try_bind(later, earlier)) {
    return earlier;
  }
  if (try_bind(earlier, later)) {
    return later;
  }
  const auto cost = [this](TenonDim dim) { return std::pair(origin(dim), weight_of(dim)); };
  return cost(right) < cost(left) ? right : left;
}

void connect_dim_functions(TenonHost& host) {
  host.dim_apply = [](TenonDimOperation operation, TenonDim left, TenonDim right) {
    return ask_current_store(TenonDim{TENON_DIM_UNKNOWN},
                             [=](DimStore& dims) { return dims.apply(operation, left, right); });
  };
  host.dim_bounds = [](TenonDim dim, int64_t* lowest, int64_t* highest) {
    const Interval bounds =
        ask_current_store(Interval(), [dim](DimStore& dims) { return dims.bounds(dim); });
    *lowest = bounds.lowest;
    *highest = bounds.highest;
  };
  host.dim_text = [](TenonDim dim, char* text, size_t capacity) {
    const std::string whole =
        ask_current_store(std::string("?"), [dim](DimStore& dims) { return dims.text(dim); });
    if (capacity > 0) {
      text[whole.copy(text, capacity - 1)] = '\0';
    }
  };
}

}  // namespace tenon::detail
