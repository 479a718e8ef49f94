// The aclnn operators that we call, with the dtypes that CANN documents for Atlas A2, less those
// that we never pass. Outputs come after inputs.
#pragma once

#include "device/ascend/array.h"

namespace mindcore::ascend::aclnn {

constexpr DTypes kSingleAndHalf = kSetOf<MC_FLOAT16, MC_FLOAT32>;
constexpr DTypes kShortFloats = kSingleAndHalf | kSetOf<MC_BFLOAT16>;
constexpr DTypes kFloats = kShortFloats | kSetOf<MC_FLOAT64>;
constexpr DTypes kFloatsButBfloat = kSingleAndHalf | kSetOf<MC_FLOAT64>;
constexpr DTypes kIntegers = kSetOf<MC_INT32, MC_INT64>;
constexpr DTypes kBits = kIntegers | kSetOf<MC_BOOL>;
constexpr DTypes kNumbers = kFloats | kIntegers;
constexpr DTypes kSigned = kNumbers | kSetOf<MC_BOOL, MC_INT8, MC_INT16>;
constexpr DTypes kAll = kSigned | kSetOf<MC_UINT8, MC_UINT16, MC_UINT32, MC_UINT64>;
constexpr bool kOnImages = true;

using Unary = Operator<Array, Array>;
constexpr Unary kNeg{{"Neg", kNumbers}};
constexpr Unary kAbs{{"Abs", kNumbers}};
constexpr Unary kSign{{"Sign", kNumbers}};
constexpr Unary kRelu{{"Relu", kShortFloats | kIntegers}};
constexpr Unary kExp{{"Exp", kFloats}};
constexpr Unary kExpm1{{"Expm1", kShortFloats}};
constexpr Unary kLog{{"Log", kFloats}};
constexpr Unary kLog1p{{"Log1p", kFloats}};
constexpr Unary kSqrt{{"Sqrt", kFloats}};
constexpr Unary kRsqrt{{"Rsqrt", kFloats}};
constexpr Unary kSin{{"Sin", kFloats}};
constexpr Unary kCos{{"Cos", kFloats}};
constexpr Unary kTan{{"Tan", kFloats}};
constexpr Unary kAsin{{"Asin", kFloatsButBfloat}};
constexpr Unary kAcos{{"Acos", kFloatsButBfloat}};
constexpr Unary kAtan{{"Atan", kFloats}};
constexpr Unary kTanh{{"Tanh", kShortFloats}};
constexpr Unary kSigmoid{{"Sigmoid", kShortFloats}};
constexpr Unary kErf{{"Erf", kFloatsButBfloat}};
constexpr Unary kFloor{{"Floor", kFloats}};
constexpr Unary kCeil{{"Ceil", kFloats}};
constexpr Unary kRound{{"Round", kFloats}};
constexpr Unary kTrunc{{"Trunc", kShortFloats}};

using Binary = Operator<Array, Array, Array>;
constexpr Binary kMul{{"Mul", kNumbers}};
constexpr Binary kDiv{{"Div", kFloats}};
constexpr Binary kFloorDivide{{"FloorDivide", kNumbers}};
constexpr Binary kRemainder{{"RemainderTensorTensor", kNumbers}};
constexpr Binary kPow{{"PowTensorTensor", kNumbers}};
constexpr Binary kAtan2{{"Atan2", kFloats}};
constexpr Binary kMaximum{{"Maximum", kNumbers}};
constexpr Binary kMinimum{{"Minimum", kNumbers}};
constexpr Binary kEqual{{"EqTensor", kSigned}};
constexpr Binary kNotEqual{{"NeTensor", kSigned}};
constexpr Binary kLess{{"LtTensor", kAll}};
constexpr Binary kGreater{{"GtTensor", kAll}};
constexpr Binary kGreaterEqual{{"GeTensor", kAll}};
constexpr Binary kAnd{{"BitwiseAndTensor", kBits}};
constexpr Binary kOr{{"BitwiseOrTensor", kBits}};
constexpr Binary kXor{{"BitwiseXorTensor", kBits}};
constexpr Binary kLeftShift{{"LeftShift", kIntegers}};
constexpr Binary kRightShift{{"RightShift", kIntegers}};

// a, b, a factor for b
using Sum = Operator<Array, Array, Scalar, Array>;
constexpr Sum kAdd{{"Add", kNumbers}};
constexpr Sum kSub{{"Sub", kNumbers}};
constexpr Operator<Array, Array, Array, Array> kWhere{{"SWhere", kSetOf<MC_BOOL>}};

constexpr Operator<Array, McDType, Array> kCast{{"Cast", kAll}};
// These two write their first tensor.
constexpr Operator<Array, Array> kCopy{{"InplaceCopy", kAll}};
constexpr Operator<Array, Scalar> kFill{{"InplaceFillScalar", kAll}};
constexpr Operator<Array, Sizes, Array> kFlip{{"Flip", kSigned}};
// start, end, step
constexpr Operator<Scalar, Scalar, Scalar, Array> kArange{{"Arange", kIntegers}};

// x, axes, whether they are kept, ...
constexpr Operator<Array, Sizes, bool, McDType, Array> kReduceSum{{"ReduceSum", kNumbers}};
constexpr Operator<Array, int64_t, bool, McDType, Array> kProd{{"ProdDim", kNumbers}};
constexpr Operator<Array, Sizes, bool, Array> kAmax{{"Amax", kNumbers}};
constexpr Operator<Array, Sizes, bool, Array> kAmin{{"Amin", kNumbers}};
constexpr Operator<Array, int64_t, McDType, Array> kCumsum{{"Cumsum", kNumbers}};
// x, stable, axis, descending, values, positions
constexpr Operator<Array, bool, int64_t, bool, Array, Array> kSort{
    {"Sort", kSingleAndHalf | kIntegers}};

// x, axis, index, ...
constexpr Operator<Array, int64_t, Array, Array> kGather{{"Gather", kAll}};
constexpr Operator<Array, int64_t, Array, Array, Array> kScatterAdd{{"ScatterAdd", kNumbers}};
constexpr Operator<Array, int64_t, Array, Array, int64_t, Array> kScatter{{"Scatter", kSigned}};
constexpr int64_t kReplace = 0;

// How the Cube unit, which multiplies matrices, treats float32.
using CubeMath = int8_t;
constexpr CubeMath kKeepDtype = 0, kUseFloat16 = 2, kUseHf32 = 3;
constexpr Operator<Array, Array, Array, CubeMath> kMatmul{{"Matmul", kShortFloats}};
// x, weight, bias, stride, padding, dilation, transposed, output padding, groups
constexpr Operator<Array, Array, NoTensor, Sizes, Sizes, Sizes, bool, Sizes, int64_t, Array,
                   CubeMath>
    kConvolution{{"Convolution", kShortFloats, kOnImages}};
// dy, x, weight, the bias's shape, and then as above. Here groups is an int.
constexpr Operator<Array, Array, Array, Sizes, Sizes, Sizes, Sizes, bool, Sizes, int, OutputMask,
                   CubeMath, Array, Array, Array>
    kConvolutionBackward{{"ConvolutionBackward", kShortFloats, kOnImages}};

// x, window, stride, padding, dilation, ceil mode, maxima, positions
constexpr Operator<Array, Sizes, Sizes, Sizes, Sizes, bool, Array, Array> kMaxPool{
    {"MaxPool2dWithIndices", kShortFloats, kOnImages}};
// x (or dy and x), window, stride, padding, ceil mode, whether padding counts, divisor
constexpr Operator<Array, Sizes, Sizes, Sizes, bool, bool, int64_t, CubeMath, Array> kAvgPool{
    {"AvgPool2d", kShortFloats, kOnImages}};
constexpr Operator<Array, Array, Sizes, Sizes, Sizes, bool, bool, int64_t, CubeMath, Array>
    kAvgPoolBackward{{"AvgPool2dBackward", kShortFloats, kOnImages}};

constexpr Operator<Array, int64_t, Array> kSoftmax{{"Softmax", kFloats}};
constexpr Operator<Array, int64_t, Array> kLogSoftmax{{"LogSoftmax", kFloats}};
constexpr Operator<Array, Array, int64_t, Array> kSoftmaxBackward{
    {"SoftmaxBackward", kShortFloats}};
// The form is 0 or 1 forward, and "none" or "tanh" backward.
constexpr Operator<Array, int64_t, Array> kGelu{{"GeluV2", kShortFloats}};
constexpr Operator<Array, Array, const char*, Array> kGeluBackward{
    {"GeluBackwardV2", kShortFloats}};

// x, normalised shape, gamma, beta, epsilon, y, mean, 1 / deviation
constexpr Operator<Array, Sizes, Array, Array, double, Array, Array, Array> kLayerNorm{
    {"LayerNorm", kShortFloats}};
// dy, x, normalised shape, mean, 1 / deviation, gamma, beta
constexpr Operator<Array, Array, Sizes, Array, Array, Array, Array, OutputMask, Array, Array, Array>
    kLayerNormBackward{{"LayerNormBackward", kShortFloats}};
// x, gamma, beta, two running statistics, training, momentum, epsilon, y, mean, spread
constexpr Operator<Array, Array, Array, NoTensor, NoTensor, bool, double, double, Array, Array,
                   Array>
    kBatchNorm{{"BatchNorm", kShortFloats, kOnImages}};
// dy, x, gamma, two running statistics, mean, spread, training, epsilon
constexpr Operator<Array, Array, Array, NoTensor, NoTensor, Array, Array, bool, double, OutputMask,
                   Array, Array, Array>
    kBatchNormBackward{{"BatchNormBackward", kShortFloats, kOnImages}};

}  // namespace mindcore::ascend::aclnn
