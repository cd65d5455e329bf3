# Integer arithmetic.
functions: |
  def round_up(n: int, multiple: int) -> int:
      """The least multiple of `multiple` that is at least `n`."""
      return ceil_div(n, multiple) * multiple

  def trunc_div(a: int, b: int) -> int:
      """The quotient rounded towards zero, as C++ divides."""
      return a // b if (a < 0) == (b < 0) else ceil_div(a, b)

  def trunc_mod(a: int, b: int) -> int:
      """The remainder with the sign of `a`, as C++ gives it."""
      return a - trunc_div(a, b) * b

  def negated_scalar(value: Scalar) -> Scalar:
      """Its negative, which is an int if it is one."""
      if is_floating(value):
          return -float(value)
      return -int(value)

  def truncated(value: float) -> float:
      """Rounded towards zero. A float this large has no fraction."""
      return float(int(value)) if abs(value) < 4503599627370496.0 else value
