//! Blackwell's PTX that is tied to one family of GPUs, or to one GPU.

use std::borrow::Cow;

/// Jetson Thor has all of sm_100's instructions, but is a family of its own.
const THOR: u32 = 110;
/// The first version of PTX that calls it so.
const THOR_VERSION: &str = "9.0";

/// The text to load on a GPU of this capability, or why that GPU cannot run it.
pub(super) fn fit(ptx: &str, capability: u32) -> Result<Cow<'_, str>, String> {
    let Some(target) = directive(ptx, ".target") else {
        return Ok(ptx.into());
    };
    let number = |suffix: char| target.strip_prefix("sm_")?.strip_suffix(suffix)?.parse::<u32>().ok();
    match (number('a'), number('f')) {
        (Some(100), _) | (_, Some(100)) if capability == THOR => Ok(for_thor(ptx, target).into()),
        (Some(100), _) if capability == 103 => Err(format!(
            "this code is for {target}, which sm_103 does not run. Tilescope's is so only if it multiplies i8 with \
             tcgen05, which sm_103 lacks: compile it for sm_89, whose mma.sync does that on every later GPU"
        )),
        (Some(own), _) if own != capability => {
            Err(format!("this code is for {target}, and the GPU is sm_{capability}"))
        }
        (_, Some(first)) if first / 10 != capability / 10 => Err(format!(
            "this code is for the family of sm_{first}, and the GPU is sm_{capability}: compile it for sm_89, whose code \
             every later GPU runs"
        )),
        _ => Ok(ptx.into()),
    }
}

/// The first word after `name`, on the first line that starts with it.
fn directive<'p>(ptx: &'p str, name: &str) -> Option<&'p str> {
    let rest = ptx.lines().find_map(|line| line.trim_start().strip_prefix(name))?;
    rest.split([' ', '\t', ',']).find(|word| !word.is_empty())
}

fn for_thor(ptx: &str, target: &str) -> String {
    let retargeted = ptx.replacen(&format!(".target {target}"), ".target sm_110a", 1);
    match directive(ptx, ".version").filter(|version| version.starts_with("8.")) {
        Some(version) => retargeted.replacen(&format!(".version {version}"), &format!(".version {THOR_VERSION}"), 1),
        None => retargeted,
    }
}

#[cfg(test)]
mod tests {
    use super::fit;

    #[test]
    fn code_that_is_tied_to_other_gpus_is_refused_in_words() {
        let on =
            |target: &str, capability| fit(&format!(".version 8.8\n.target {target}\n"), capability).map(String::from);
        for (target, capability) in [
            ("sm_100f", 103),
            ("sm_100a", 100),
            ("sm_120f", 121),
            ("sm_100", 130),
            ("sm_90a", 90),
        ] {
            assert_eq!(on(target, capability), Ok(format!(".version 8.8\n.target {target}\n")));
        }
        assert_eq!(on("sm_100f", 110).unwrap(), ".version 9.0\n.target sm_110a\n");
        assert!(on("sm_100a", 103).unwrap_err().contains("i8"));
        assert!(on("sm_120a", 121).unwrap_err().contains("the GPU is sm_121"));
        assert!(on("sm_120f", 130).unwrap_err().contains("the family of sm_120"));
    }
}
