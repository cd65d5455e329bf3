#pragma once

#define PASTE_NOW(a, b) a##b
#define PASTE(a, b) PASTE_NOW(a, b)
#define OUR_LIBRARY(name, library) TORCH_LIBRARY(name, library)
#define BIND(name) m.impl(#name, TORCH_FN(shop::name))
