#include "host/mpi/reduction.h"

#include <algorithm>
#include <array>
#include <optional>

#include "common/base/bytes.h"
#include "common/kernels/data_types.h"
#include "host/mpi/errors.h"

namespace weir::mpi {
namespace {

// Families of ops, as bits.
constexpr unsigned kSum = 1;
constexpr unsigned kOtherArithmetic = 2;
constexpr unsigned kBitwise = 4;
constexpr unsigned kLogical = 8;
constexpr unsigned kArithmetic = kSum | kOtherArithmetic;

enum class Number : uint8_t { kSigned, kUnsigned, kReal, kComplex };

struct TypeGroup {
  Number number;
  unsigned families;
};

template <class... Handles>
bool is_any_of(MPI_Datatype type, Handles... handles) {
  return ((type == handles) || ...);
}

// The standard's groups, under "Predefined Reduction Operations". Fortran's LOGICAL is left out,
// since its true is the compiler's choice.
std::optional<TypeGroup> group_of(MPI_Datatype type) {
  if (is_any_of(type, MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION, MPI_REAL4,
                MPI_REAL8)) {
    return {{Number::kReal, kArithmetic}};
  }
  if (is_any_of(type, MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT8_T,
                MPI_INT16_T, MPI_INT32_T, MPI_INT64_T)) {
    return {{Number::kSigned, kArithmetic | kBitwise | kLogical}};
  }
  if (is_any_of(type, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG,
                MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T)) {
    return {{Number::kUnsigned, kArithmetic | kBitwise | kLogical}};
  }
  if (is_any_of(type, MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_INTEGER, MPI_INTEGER1, MPI_INTEGER2,
                MPI_INTEGER4, MPI_INTEGER8)) {
    return {{Number::kSigned, kArithmetic | kBitwise}};
  }
  if (is_any_of(type, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
                MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX)) {
    return {{Number::kComplex, kSum}};
  }
  if (is_any_of(type, MPI_C_BOOL, MPI_CXX_BOOL)) return {{Number::kUnsigned, kLogical}};
  if (type == MPI_BYTE) return {{Number::kUnsigned, kBitwise}};
  return {};
}

std::optional<weir_dtype> dtype_of(Number number, int bytes) {
  if (number == Number::kComplex) return dtype_of(Number::kReal, bytes / 2);
  const bool is_signed = number == Number::kSigned;
  if (number == Number::kReal) {
    if (bytes == 4) return WEIR_FLOAT32;
    if (bytes == 8) return WEIR_FLOAT64;
    return {};
  }
  if (bytes == 1) return is_signed ? WEIR_INT8 : WEIR_UINT8;
  if (bytes == 2) return is_signed ? WEIR_INT16 : WEIR_UINT16;
  if (bytes == 4) return is_signed ? WEIR_INT32 : WEIR_UINT32;
  if (bytes == 8) return is_signed ? WEIR_INT64 : WEIR_UINT64;
  return {};
}

struct KnownOp {
  MPI_Op handle;
  weir_op op;
  unsigned family;
};

std::optional<KnownOp> find_op(MPI_Op handle) {
  static const auto ops = std::to_array<KnownOp>({{MPI_SUM, WEIR_SUM, kSum},
                                                  {MPI_PROD, WEIR_PROD, kOtherArithmetic},
                                                  {MPI_MIN, WEIR_MIN, kOtherArithmetic},
                                                  {MPI_MAX, WEIR_MAX, kOtherArithmetic},
                                                  {MPI_BAND, WEIR_AND, kBitwise},
                                                  {MPI_BOR, WEIR_OR, kBitwise},
                                                  {MPI_BXOR, WEIR_XOR, kBitwise},
                                                  {MPI_LAND, WEIR_AND, kLogical},
                                                  {MPI_LOR, WEIR_OR, kLogical},
                                                  {MPI_LXOR, WEIR_XOR, kLogical}});
  const auto* const found = std::ranges::find(ops, handle, &KnownOp::handle);
  return found == ops.end() ? std::nullopt : std::optional(*found);
}

template <class T>
void write_truth_values_as(uint64_t count, const void* input, void* output) {
  for (uint64_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
    const bool is_true = load<T>(static_cast<const uint8_t*>(input) + at) != 0;
    store(static_cast<uint8_t*>(output) + at, static_cast<T>(is_true));
  }
}

}  // namespace

bool Reduction::depends_on_order() const {
  return is_float(static_cast<DataType>(dtype)) && (op == WEIR_SUM || op == WEIR_PROD);
}

std::variant<Reduction, Choice> translate(MPI_Datatype type, MPI_Op op) {
  if (op == MPI_OP_NULL) return Choice::kInvalid;
  const auto group = group_of(type);
  if (!group) return Choice::kType;
  int bytes = 0;
  require(PMPI_Type_size(type, &bytes));
  const auto dtype = dtype_of(group->number, bytes);
  if (!dtype) return Choice::kType;
  const auto known = find_op(op);
  if (!known || (known->family & group->families) == 0) return Choice::kOp;
  const uint64_t parts = group->number == Number::kComplex ? 2 : 1;
  return Reduction{parts, *dtype, known->op, known->family == kLogical};
}

bool is_plain(MPI_Datatype type) { return is_any_of(type, MPI_CHAR, MPI_PACKED) || group_of(type); }

void write_truth_values(weir_dtype dtype, uint64_t count, const void* input, void* output) {
  switch (size_of(static_cast<DataType>(dtype))) {
    case 1:
      return write_truth_values_as<uint8_t>(count, input, output);
    case 2:
      return write_truth_values_as<uint16_t>(count, input, output);
    case 4:
      return write_truth_values_as<uint32_t>(count, input, output);
    default:
      return write_truth_values_as<uint64_t>(count, input, output);
  }
}

}  // namespace weir::mpi
