#pragma once

inline const int64_t* answer()
{
    static const int64_t table[] = {42};
    return table;
}
