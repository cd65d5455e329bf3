constexpr int kStep = 1;
