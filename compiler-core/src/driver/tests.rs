mod overlap;

use super::{
    passes::{Pass, pass},
    *,
};
use crate::{
    Scalar,
    ir::{OpKind, Type},
    thread::Node,
};

const SOURCE: &str = "tt.func public @f(%x: f16, %out: !tt.ptr<f16>) {
  %all = tt.splat %x : f16 -> tensor<16xf16>
  tt.store %out, %x : !tt.ptr<f16>
  tt.return
}";

fn start() -> (PassManager<'static>, Function) {
    let options = Options {
        keep_stages: true,
        ..Options::default()
    };
    let (module, _) = program::read(SOURCE, &options).unwrap();
    (
        pass_manager(SOURCE, &options, &module).unwrap(),
        legalize::inline(module).unwrap(),
    )
}

#[test]
fn an_ill_typed_rewrite_is_blamed_on_its_pass() {
    let (mut manager, mut function) = start();
    let careless: Pass<Function> = pass!("careless", "Splats an f32 into an f16 tensor.", |f, _| {
        let splat = f
            .walk(f.entry())
            .into_iter()
            .find(|&op| f[op].kind == OpKind::Splat)
            .unwrap();
        f.ops[splat].operands[0] = f.add_argument(f.entry(), Type::scalar(Scalar::F32));
    });
    let error = manager.run(&[careless], &mut function).unwrap_err();
    assert!(
        error.message.starts_with("the `careless` pass made invalid IR"),
        "{}",
        error.message
    );
    assert!(SOURCE[error.span.start as usize..].starts_with("%all"));
}

#[test]
fn a_lost_definition_in_the_per_thread_ir_is_blamed_on_its_pass() {
    let (mut manager, mut function) = start();
    manager.run(PLANNING, &mut function).unwrap();
    let mut lowered = lower::lower(&function, &manager.cx.settings, manager.cx.budget, &mut Vec::new()).unwrap();
    let careless: Pass<Lowered> = pass!("careless", "Drops the first parameter.", |lowered, _| {
        assert!(matches!(lowered.program.body.remove(0), Node::Inst(_)));
    });
    let error = manager.run(&[careless], &mut lowered).unwrap_err();
    assert!(error.message.contains("is not defined"), "{}", error.message);
}
