//! The reader of PTX, SASS and AMDGCN behind `tilescope audit`. It has no settings.

#![no_main]

use tilescope_core::audit::audit;

tilescope_fuzz::target!(check);

fn check(_settings: &str, text: &str) -> bool {
    let findings = audit(text);
    let lines = text.lines().count();
    for finding in &findings {
        assert!(
            (1..=lines).contains(&finding.line),
            "{finding} is on no line of the text"
        );
    }
    !findings.is_empty()
}
