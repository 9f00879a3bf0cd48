//! The constants that no data sheet gives. `tests/fit.rs` finds them from times measured on an H100 and an H200.
//!
//! They are effective values: each also stands for whatever the model leaves out near it. Times are in cycles.

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident = $value:literal;)*) => {
        #[derive(Clone, Debug)]
        pub(super) struct Tuning {
            $($(#[$doc])* pub $name: f64,)*
        }

        pub(super) const FITTED: Tuning = Tuning { $($name: $value,)* };

        #[cfg(test)]
        impl Tuning {
            pub(super) fn each_mut(&mut self) -> Vec<(&'static str, &mut f64)> {
                vec![$((stringify!($name), &mut self.$name),)*]
            }
        }
    };
}

constants! {
    /// What every thread needs, and what it needs more in a kernel with a dot.
    registers_base = 15.0;
    registers_for_dots = 7.48;
    /// For each register of data, each of a streamed operand, and each address that a loop keeps.
    registers_held = 1.07;
    registers_streamed = 0.296;
    registers_address = 2.31;
    /// How many the assembler can save by recomputing and reordering, before it spills.
    registers_spared = 30.0;

    /// The share of the arithmetic on addresses that is left after folding.
    index_share = 0.572;
    /// The instructions that start a program, and that each trip of a loop adds.
    program_instructions = 3.85;
    trip_instructions = 4.53;
    /// The share of the peak rate that the matrix unit, and memory, keep up.
    matrix_efficiency = 0.832;
    memory_efficiency = 0.983;
    /// The share of a matrix unit's reads of its operands that keeps others from shared memory.
    operand_share = 0.695;
    /// Bytes a cycle, between a core and L2: for one program's loads, and for its stores.
    load_bandwidth = 40.8;
    store_bandwidth = 31.5;
    /// What a store costs L2 beyond its bytes, for each line of each instruction. L1 merges loads, but not stores.
    store_line_bytes = 267.0;
    /// What an atomic costs over a store.
    atomic_weight = 1.36;
    /// The bytes that each run of neighbouring bytes wastes, in L2 and in memory.
    cache_run_bytes = 2.61;
    memory_run_bytes = 10.8;
    /// The share of L2 that holds lines still to be written back, before a launch and after it.
    dirty_share = 0.55;

    /// Between the instructions of one warp, and from the start of an op to its result.
    warp_interval = 2.29;
    op_latency = 3.37;
    shuffle_latency = 5.02;
    shared_latency = 37.4;
    barrier_latency = 51.2;
    barrier_per_warp = 1.2;
    /// From the end of an asynchronous dot to its result.
    dot_latency = 34.6;
    /// The share of a unit's time that holds up one program's warps, which drift apart and cover for each other.
    lockstep_share = 0.757;
    /// What a miss in L2 adds, and how many loads wait for each byte that misses.
    miss_latency = 681.0;
    miss_reach = 14.0;
    /// What each further load of a thread adds in a loop, as a share of the latency, where they are not all issued at once.
    serial_loads = 0.045;
    /// The same in a loop that only loads and computes.
    plain_serial_loads = 0.321;
    /// Such a loop is unrolled to about this many instructions, whose loads then overlap.
    unrolled_instructions = 37.4;
    /// What waiting for a copy adds to its latency, and what TMA adds to that.
    copy_latency = 101.0;
    tma_latency = 64.9;
    /// The share of a trip that has passed when it starts its copies.
    copy_delay = 0.273;
    /// From a program's end until its successor runs.
    program_latency = 205.0;
    /// For each register that is spilled: the bytes that reach L2 for each thread, and the wait without and with a dot.
    spill_bytes = 30.5;
    spill_latency = 19.3;
    spill_dot_latency = 134.0;

    /// The exponents of three soft maxima: of a trip and its copies, of a core's units, and of the cores and memory.
    pipeline_sharpness = 2.42;
    core_sharpness = 2.42;
    card_sharpness = 2.8;
    /// How far programs that drift apart fill a last wave, and even out their lengths.
    wave_smoothing = 0.534;
    balancing = 0.274;
    /// The card starts one program in so many cycles.
    program_interval = 1.2;
    /// What any launch takes between two events.
    launch_microseconds = 3.48;
}
