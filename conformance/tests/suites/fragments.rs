//! The register that the compiler names for an element of a dot's fragments is the one that holds it.
//!
//! The kernel multiplies ones by an identity matrix. The test clears the named bits beside the named instruction, and
//! the result must then be zero at just the elements that the layout puts in that register.

use std::collections::BTreeSet;

use tilescope_core::{Kernel, LayoutReport, MatrixRegister, Options, Role, Storage, Target, Vendor, compile};
use tilescope_emulator::{Argument, Launch, run};

const SIDE: usize = 64;

/// Two dots, so that the one under test is not the first whose instructions are counted.
const SOURCE: &str = "import triton
import triton.language as tl

@triton.jit
def product(a, b, c, spare):
    side = tl.arange(0, 64)
    offsets = side[:, None] * 64 + side[None, :]
    tl.store(spare + offsets, tl.dot(tl.load(b + offsets + 4096), tl.load(a + offsets + 4096)).to(tl.float32))
    x = tl.load(a + offsets)
    y = tl.load(b + offsets)
    result = tl.dot(x, y)
    tl.store(c + offsets, result.to(tl.float32))
";

/// An element type, and the bytes of its one.
type Element = (&'static str, &'static [u8]);

const F16: Element = ("*fp16", &[0, 0x3c]);
const I8: Element = ("*i8", &[1]);
const F32: Element = ("*fp32", &1f32.to_le_bytes());

fn compiled(target: Target, (pointer, _): Element) -> Kernel {
    let mut options = Options::default();
    options.target = Some(target);
    options.language = tilescope_core::Language::Python;
    options.inspect = true;
    let types = [("a", pointer), ("b", pointer), ("c", "*fp32"), ("spare", "*fp32")];
    options.python.specialization.signature = types.map(|(name, ty)| (name.to_owned(), ty.to_owned())).into();
    compile(SOURCE, &options).kernel.unwrap()
}

/// The kernel's assembly, with the register's element cleared in every thread.
fn with_cleared(kernel: &Kernel, register: &MatrixRegister, role: Role) -> String {
    let [first, last] = register.bits.unwrap_or([0, 31]);
    let kept = !((u32::MAX >> (31 - last + first)) << first);
    let name = &register.name;
    let clear = match (kernel.target.vendor(), kernel.target.warp_size()) {
        (Vendor::Nvidia, _) => format!("and.b32 {name}, {name}, {kept:#x};"),
        // The matrix unit's hazards need idle cycles on both sides.
        (Vendor::Amd, 64) => format!("s_nop 15\ns_nop 15\nv_and_b32 {name}, {kept:#x}, {name}\ns_nop 15"),
        (Vendor::Amd, _) => format!("v_nop\nv_and_b32 {name}, {kept:#x}, {name}\nv_nop"),
    };
    let mut lines: Vec<&str> = kernel.asm.text.lines().collect();
    let named = register.line as usize - 1;
    let wait = lines[named..]
        .iter()
        .position(|line| line.contains("wgmma.wait_group"))
        .unwrap_or(0);
    lines.insert(
        if role == Role::DotResult {
            named + wait + 1
        } else {
            named
        },
        &clear,
    );
    lines.join("\n")
}

fn zeros_of_result(kernel: &Kernel, assembly: &str, role: Role, (_, one): Element) -> BTreeSet<u32> {
    let matrix = |is_one: fn(usize) -> bool| -> Vec<u8> {
        let element = |index| {
            if is_one(index) {
                one.to_vec()
            } else {
                vec![0; one.len()]
            }
        };
        (0..2 * SIDE * SIDE).flat_map(element).collect()
    };
    let ones = matrix(|_| true);
    let identity = matrix(|index| index / SIDE == index % SIDE);
    let [a, b] = if role == Role::OperandB {
        [identity, ones]
    } else {
        [ones, identity]
    };
    let mut buffers = [a, b, vec![0xff; 4 * SIDE * SIDE], vec![0; 4 * SIDE * SIDE]];
    let arguments = (0..4).map(|index| Argument::Buffer { index, offset: 0 }).collect();
    run(
        assembly,
        &Launch::new([1; 3], kernel.threads, kernel.shared_bytes, arguments),
        &mut buffers,
    )
    .unwrap();
    (0..)
        .zip(buffers[2].chunks(4))
        .filter(|(_, bytes)| *bytes == [0; 4])
        .map(|(index, _)| index)
        .collect()
}

/// The elements that all the threads hold under one register number.
fn held_in(layout: &LayoutReport, register: usize) -> BTreeSet<u32> {
    let picked = layout
        .registers
        .iter()
        .enumerate()
        .filter(|(bit, _)| register >> bit & 1 == 1);
    let mut elements = BTreeSet::from([picked.fold(0, |index, (_, basis)| index ^ basis)]);
    for basis in layout.lanes.iter().chain(&layout.warps) {
        elements = elements.iter().flat_map(|&index| [index, index ^ basis]).collect();
    }
    elements
}

#[test]
fn a_fragments_element_is_in_the_register_that_is_named() {
    let all = [Role::OperandA, Role::OperandB, Role::DotResult];
    let cases = [
        (Target::Sm80, F16, &all[..]),
        (Target::Sm80, I8, &all),
        (Target::Sm80, F32, &all),
        (Target::Sm90, F16, &[Role::DotResult]),
        (Target::Gfx942, F16, &all),
        (Target::Gfx942, I8, &all),
        (Target::Gfx1100, F16, &all),
        (Target::Gfx1201, F16, &all),
    ];
    for (target, element, roles) in cases {
        let kernel = compiled(target, element);
        let of_second_dot = kernel
            .placements
            .iter()
            .filter(|placement| placement.span == kernel.dots[1].span);
        let fragments: Vec<_> = of_second_dot
            .filter(|placement| all.contains(&placement.role))
            .collect();
        assert_eq!(
            fragments.iter().map(|placement| placement.role).collect::<Vec<_>>(),
            roles,
            "{target}"
        );
        for placement in fragments {
            let Storage::Threads { layout, registers } = &placement.storage else {
                panic!("{placement:?}")
            };
            assert_eq!(registers.len(), 1 << layout.registers.len());
            for number in [1, registers.len() / 2 + 2, registers.len() - 1] {
                let assembly = with_cleared(&kernel, &registers[number], placement.role);
                assert_eq!(
                    zeros_of_result(&kernel, &assembly, placement.role, element),
                    held_in(layout, number),
                    "{target}, {}, {:?}: {:?}",
                    element.0,
                    placement.role,
                    registers[number]
                );
            }
        }
    }
}
