// 门控算子的定义
#include "register/op_def_registry.h"

namespace ops {
constexpr float DEFAULT_LIMIT = 7.5f;
static const std::vector<ge::DataType> HALVES = {ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT16};

class Gate : public OpDef {
public:
    explicit Gate(const char* name) : OpDef(name)
    {
        this->Input("x").ParamType(REQUIRED).DataType(HALVES).AutoContiguous();
        this->Input("row_bias").ParamType(OPTIONAL).DataType(HALVES);
        this->Input("table").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT});
        this->Input("counts").ParamType(REQUIRED).DataTypeList({ge::DT_INT32, ge::DT_INT64});
        this->Output("y").ParamType(REQUIRED).DataType(HALVES);
        this->Output("counts").ParamType(REQUIRED).DataTypeList({ge::DT_INT32, ge::DT_INT64});
        this->Attr("limit").AttrType(OPTIONAL).Float(DEFAULT_LIMIT);
        this->Attr("groups").Int();
        this->AICore().AddConfig("ascend910b");
        OpAICoreConfig small;
        small.Input("x").DataType({ge::DT_FLOAT16});
        small.Input("row_bias").DataType({ge::DT_FLOAT16});
        small.Input("table").DataType({ge::DT_FLOAT16});
        small.Output("y").DataType({ge::DT_FLOAT16});
        this->AICore().AddConfig("Ascend310P", small);
    }
};
OP_ADD(Gate);
}
