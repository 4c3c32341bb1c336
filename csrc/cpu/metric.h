// Distances between states, a component at a time.
//
// A reduced distance is the distance itself or, under the L2 norm, its square. It orders pairs as
// the distance does, and needs no square root.
#pragma once

#include "config.h"
#include "instructions.h"

// A DIMENSION of 0 stands for one that is known only at run time.
template <Norm NORM_, int DIMENSION_>
struct Metric {
  static constexpr Norm NORM = NORM_;
  static constexpr int DIMENSION = DIMENSION_;

  static Index dimension(Index at_run_time) { return DIMENSION > 0 ? DIMENSION : at_run_time; }

  // The reduced distance in one component.
  template <class Values>
  static Values start(Values difference) {
    return NORM == Norm::L2 ? difference * difference : absolute(difference);
  }

  // The reduced distance with one more component.
  template <class Values>
  static Values extend(Values reduced, Values difference) {
    switch (NORM) {
      case Norm::L1:
        return reduced + absolute(difference);
      case Norm::L2:
        return multiply_add(difference, difference, reduced);
      default:
        return maximum(reduced, absolute(difference));
    }
  }
};

// Returns visit(Metric{}) for the config's norm. With one component, all norms are the same.
template <class Visit>
inline auto dispatch_norm(const KernelConfig& config, Visit visit) {
  if (config.dimension == 1 || config.norm == Norm::LINF) {
    return visit(Metric<Norm::LINF, 0>{});
  }
  if (config.norm == Norm::L1) {
    return visit(Metric<Norm::L1, 0>{});
  }
  return visit(Metric<Norm::L2, 0>{});
}

// The same, with the loop over components unrolled for the usual embeddings.
template <class Visit>
inline auto dispatch_metric(const KernelConfig& config, Visit visit) {
  if (config.dimension == 1) {
    return visit(Metric<Norm::LINF, 1>{});
  }
  if (config.dimension == 3 && config.norm == Norm::L2) {
    return visit(Metric<Norm::L2, 3>{});
  }
  return dispatch_norm(config, visit);
}
