"""What binary formats share: a byte cursor, a schema notation, protobuf and FlatBuffers."""
