//! The IR that the compiler shows must read back, and still mean what the source did.

use tilescope_conformance::{Check, corpus, run_all};
use tilescope_core::{Options, Target, compile};

#[test]
fn printed_stages_read_back_and_give_the_recorded_results() {
    let stages = corpus().into_iter().flat_map(|case| {
        let mut options = Options::default();
        (options.target, options.num_warps, options.keep_stages) = (Some(Target::Sm90), case.launch.num_warps, true);
        let stages = compile(&case.source, &options).stages;
        ["legalize", "layouts"].map(|name| {
            let mut staged = case.clone();
            staged.name = format!("{} after {name}", case.name);
            staged.source = stages.iter().find(|stage| stage.name == name).expect(name).ir.text.clone();
            (staged, vec![Check::Interpreter])
        })
    });
    let tally = run_all(stages, 1);
    println!("{} printed stages match", tally.passed);
    tally.assert_clean();
}
