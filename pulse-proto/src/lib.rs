//! Protobuf messages of Pulse and Decentraland rooms, with quantization accessors.
