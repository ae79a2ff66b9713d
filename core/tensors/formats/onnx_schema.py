"""The parts of onnx.proto that bakein reads."""

from ...binary.schema import parse_schema

SCHEMA = parse_schema(
    {
        "Model": "7 graph Graph; 25 functions *Function",
        "Graph": "1 nodes *Node; 5 initialisers *Tensor; 15 sparse_initialisers *SparseTensor",
        "Function": """1 name string; 7 nodes *Node; 10 domain string; 11 defaults *Attribute;
            13 overload string""",
        "Node": """1 inputs *string; 2 last_output string; 4 op_type string;
            5 attributes *Attribute; 7 domain string""",
        "Attribute": """1 name string; 2 float float; 3 int int64; 5 tensor Tensor; 6 graph Graph;
            7 floats *float; 8 ints *int64; 9 strings *bytes; 11 graphs *Graph;
            21 reference string; 22 sparse_tensor SparseTensor""",
        "Tensor": """1 dims *int64; 2 data_type int32; 3 segment bytes; 4 floats *float;
            5 int32s *int32; 7 int64s *int64; 8 name string; 9 raw_data view; 10 doubles *double;
            11 uint64s *uint64; 13 external_data *Entry; 14 is_external int32""",
        "SparseTensor": "1 values Tensor; 2 indices Tensor; 3 dims *int64",
        "Entry": "1 key string; 2 value string",
    }
)
