//! What is read around a kernel before it is compiled. The setting says which kind of file the text is.

#![no_main]

use tilescope_fuzz::numbers;
use tilescope_project::{
    Notebook, called_names, inductor_target, ir_kernel_name, launched_names, place_in_notebook, read_trace,
    starts_as_trace,
};

tilescope_fuzz::target!(check);

fn check(settings: &str, text: &str) -> bool {
    match numbers(settings) {
        [0] => trace(text),
        [1] => notebook(text),
        _ => source(text),
    }
}

fn trace(text: &str) -> bool {
    starts_as_trace(text.as_bytes());
    let Ok(kernels) = read_trace(text.as_bytes()) else {
        return false;
    };
    assert!(kernels.len() <= text.lines().count(), "more kernels than lines");
    true
}

fn notebook(json: &str) -> bool {
    let Ok(notebook) = serde_json::from_str::<Notebook>(json) else {
        return false;
    };
    let text = notebook.text();
    let end = text.len() as u32;
    assert_eq!(
        place_in_notebook(&text, end).is_some(),
        end > 0,
        "the last cell has no place"
    );
    for offset in [end / 3, end / 2, end + 1] {
        place_in_notebook(&text, offset);
    }
    true
}

fn source(text: &str) -> bool {
    inductor_target(text);
    ir_kernel_name(text);
    for name in launched_names(text).chain(called_names(text)) {
        assert!(
            name.chars().all(|letter| letter.is_alphanumeric() || letter == '_'),
            "`{name}` is no name"
        );
    }
    true
}
