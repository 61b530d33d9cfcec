/// The elementwise part of one step, for one sequence. Each pointer is to `size` floats.
#pragma once

#include <cstdint>

namespace tenon::recurrent {

/// hidden = tanh(sums).
void tanh_cell(const float* sums, float* hidden, int64_t size);

/// What the input and the state add up to for each of an LSTM's gates.
struct LstmSums {
  const float* input;
  const float* forget;
  const float* candidate;
  const float* output;
};

void lstm_cell(const LstmSums& sums, float* cell, float* hidden, int64_t size);

/// gated = sigmoid(sums) * values, which may be the same memory.
void apply_gate(const float* sums, const float* values, float* gated, int64_t size);

/// Blends `hidden` with tanh(driven + recalled), by the update gate of `sums`.
void gru_cell(const float* sums, const float* driven, const float* recalled, float* hidden,
              int64_t size);

}  // namespace tenon::recurrent
