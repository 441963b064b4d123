// relu(a + b) on bfloat16 tiles. The file is compiled once for each role.
//
// BATCH    tiles that are moved between two barriers, and computed in one pass
// STRIDED  1: the cores take batches in turn. 0: each core takes one run of them.

#ifdef ROLE_COMPUTE
#include "api/compute/common.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/eltwise_unary/relu.h"
#else
#include "api/dataflow/dataflow_api.h"
#endif

constexpr uint32_t CB_A = 0, CB_B = 1, CB_OUT = 2, TILE_BYTES = 2048;

void kernel_main() {
    const uint32_t core = get_arg_val<uint32_t>(0);
    const uint32_t cores = get_arg_val<uint32_t>(1);
    const uint32_t batches = get_arg_val<uint32_t>(2);
    const uint32_t begin = STRIDED ? core : batches * core / cores;
    const uint32_t end = STRIDED ? batches : batches * (core + 1) / cores;
    const uint32_t step = STRIDED ? cores : 1;

#ifdef ROLE_COMPUTE
    binary_op_init_common(CB_A, CB_B, CB_OUT);
    add_tiles_init(CB_A, CB_B);
    relu_tile_init();
#else
    constexpr auto a_layout = TensorAccessorArgs<0>();
    constexpr auto b_layout = TensorAccessorArgs<a_layout.next_compile_time_args_offset()>();
    constexpr auto out_layout = TensorAccessorArgs<b_layout.next_compile_time_args_offset()>();
    const auto a = TensorAccessor(a_layout, get_arg_val<uint32_t>(3), TILE_BYTES);
    const auto b = TensorAccessor(b_layout, get_arg_val<uint32_t>(4), TILE_BYTES);
    const auto out = TensorAccessor(out_layout, get_arg_val<uint32_t>(5), TILE_BYTES);
#endif

    for (uint32_t batch = begin; batch < end; batch += step) {
#if defined(ROLE_READER)
        cb_reserve_back(CB_A, BATCH);
        cb_reserve_back(CB_B, BATCH);
        for (uint32_t i = 0; i < BATCH; ++i) {
            noc_async_read(a.get_noc_addr(batch * BATCH + i), get_write_ptr(CB_A) + i * TILE_BYTES, TILE_BYTES);
            noc_async_read(b.get_noc_addr(batch * BATCH + i), get_write_ptr(CB_B) + i * TILE_BYTES, TILE_BYTES);
        }
        noc_async_read_barrier();
        cb_push_back(CB_A, BATCH);
        cb_push_back(CB_B, BATCH);
#elif defined(ROLE_COMPUTE)
        cb_wait_front(CB_A, BATCH);
        cb_wait_front(CB_B, BATCH);
        tile_regs_acquire();
        for (uint32_t i = 0; i < BATCH; ++i) {
            add_tiles(CB_A, CB_B, i, i, i);
            relu_tile(i);
        }
        tile_regs_commit();
        cb_pop_front(CB_A, BATCH);
        cb_pop_front(CB_B, BATCH);

        cb_reserve_back(CB_OUT, BATCH);
        tile_regs_wait();
        for (uint32_t i = 0; i < BATCH; ++i) {
            pack_tile(i, CB_OUT);
        }
        tile_regs_release();
        cb_push_back(CB_OUT, BATCH);
#else
        cb_wait_front(CB_OUT, BATCH);
        for (uint32_t i = 0; i < BATCH; ++i) {
            noc_async_write(get_read_ptr(CB_OUT) + i * TILE_BYTES, out.get_noc_addr(batch * BATCH + i), TILE_BYTES);
        }
        noc_async_write_barrier();
        cb_pop_front(CB_OUT, BATCH);
#endif
    }
}
