// The rules that turn a function's primitives into fewer and cheaper ones.
#pragma once

#include <string_view>

#include "compiler/passes/rewriter.h"

namespace hexkiln::compiler {

// views.cc
void ComposeViews(Rewriter& r, Op& op);     // a view of a view is one view, or a reshape
void DelayBroadcasts(Rewriter& r, Op& op);  // element-wise work comes first, on fewer elements

// arithmetic.cc
void DropIdleSteps(Rewriter& r, Op& op);       // such as the addition of a mask of zeros
void SimplifyArithmetic(Rewriter& r, Op& op);  // x / c and x ^ 2 become products
void RecognizeGelu(Rewriter& r, Op& op);
void RecognizeNorm(Rewriter& r, Op& op);  // also takes in the gain and the shift

// products.cc
void AbsorbScales(Rewriter& r, Op& op);     // scalar factors go into a MatMul's alpha
void AbsorbEpilogues(Rewriter& r, Op& op);  // and biases, residuals and Relu into the MatMul
void MeanAsProduct(Rewriter& r, Op& op);

// convolution.cc
void AbsorbConvEpilogues(Rewriter& r, Op& op);  // biases, residuals, Relu and Relu6

// masks.cc
void MarkMasks(Rewriter& r, Op& op);  // what a softmax adds to its scores passes through a Mask

// attention.cc
void RecognizeAttention(Rewriter& r, Op& op);

// chains.cc
void FormChains(Rewriter& r, Op& op);  // picks the Maps that run in tiles, and joins them

struct Pass {
  std::string_view name;
  Rewriter::Rule rule;
};

// In the order in which they run.
inline constexpr Pass kPasses[] = {
    {"compose views", ComposeViews},
    {"delay broadcasts", DelayBroadcasts},
    {"drop idle steps", DropIdleSteps},
    {"simplify arithmetic", SimplifyArithmetic},
    {"recognize gelu", RecognizeGelu},
    {"recognize norms", RecognizeNorm},
    {"means as products", MeanAsProduct},
    {"absorb scales", AbsorbScales},
    {"mark masks", MarkMasks},
    {"recognize attention", RecognizeAttention},
    {"compose views", ComposeViews},
    {"absorb epilogues", AbsorbEpilogues},
    {"absorb convolution epilogues", AbsorbConvEpilogues},
    {"form chains", FormChains},
};

}  // namespace hexkiln::compiler
