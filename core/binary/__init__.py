"""Cursors and schemas for binary files: plain bytes, protobuf and FlatBuffers."""
