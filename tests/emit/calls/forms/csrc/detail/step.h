#pragma once

constexpr int64_t kStep = 10;
