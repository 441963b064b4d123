// What every kernel includes, and no kernel's arguments change.
#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#ifdef COMPILE_FOR_TRISC
#include "risc_common.h"
#include "internal/tensix_functions.h"
#include "hostdev/dev_msgs.h"
#include "api/debug/dprint.h"
#include "noc_nonblocking_api.h"
#include "ckernel.h"
#include "ckernel_template.h"
#include "sfpi.h"
#endif
