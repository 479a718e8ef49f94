// Kernels for test_custom.py that have attributes, workspaces and state.
#include <sstream>

#include "custom_aot_extra.h"

struct SumsData : AotKernelData {
  int64_t axis = 0;
  int64_t columns = 0;
};

extern "C" std::vector<int64_t> SumsInferShape(int*, int64_t** shapes, AotExtra* extra) {
  return {shapes[0][1 - extra->Attr<int64_t>("axis")]};
}

extern "C" int SumsInit(int*, int64_t** shapes, const char** dtypes, AotExtra* extra) {
  if (std::string(dtypes[0]) != "float32") return 2;
  extra->SetWorkSpace({shapes[0][0] * shapes[0][1] * sizeof(float)});
  auto* data = new SumsData;
  data->axis = extra->Attr<int64_t>("axis");
  data->columns = shapes[0][1];
  extra->SetKernelData(data);
  return 0;
}

// The sums of a matrix's squares along one axis.
extern "C" int Sums(int count, void** operands, int*, int64_t** shapes, const char**, void*,
                    void* extra) {
  const auto* data = static_cast<SumsData*>(static_cast<AotExtra*>(extra)->KernelData());
  const int64_t size = shapes[0][0] * data->columns;
  if (count != 3 || shapes[2][0] != size * 4) return 1;
  auto** at = reinterpret_cast<float**>(operands);
  for (int64_t i = 0; i < size; ++i) at[2][i] = at[0][i] * at[0][i];
  std::fill_n(at[1], shapes[1][0], 0);
  for (int64_t i = 0; i < size; ++i)
    at[1][data->axis == 0 ? i % data->columns : i / data->columns] += at[2][i];
  return 0;
}

// Writes its attributes into its output.
extern "C" int Attributes(int, void** operands, int*, int64_t** shapes, const char**, void*,
                          void* given) {
  auto* extra = static_cast<AotExtra*>(given);
  std::ostringstream out;
  out << extra->Attr<bool>("flag") << ' ' << extra->Attr<int64_t>("big") << ' '
      << extra->Attr<float>("real") << ' ' << extra->Attr<std::string>("text") << ' ';
  for (const int64_t value : extra->Attr<std::vector<int64_t>>("ints")) out << value << ',';
  out << ' ';
  for (const auto& row : extra->Attr<std::vector<std::vector<float>>>("table")) {
    for (const float value : row) out << value << ',';
    out << ';';
  }
  out << ' ' << extra->HasAttr("flag") << extra->HasAttr("fla");
  (out.str() + std::string(shapes[0][0], '\0')).copy(static_cast<char*>(operands[0]), shapes[0][0]);
  return 0;
}
