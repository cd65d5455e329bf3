"""torch's memory formats and layouts, by the names that torch and the specs give them, with ATen's constants."""

MEMORY_FORMATS = {
    "contiguous_format": "at::MemoryFormat::Contiguous",
    "preserve_format": "at::MemoryFormat::Preserve",
    "channels_last": "at::MemoryFormat::ChannelsLast",
    "channels_last_3d": "at::MemoryFormat::ChannelsLast3d",
}
LAYOUTS = {
    "strided": "at::kStrided",
    "sparse_coo": "at::kSparse",
    "sparse_csr": "at::kSparseCsr",
}
