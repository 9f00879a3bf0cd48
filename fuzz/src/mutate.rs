//! Mutation by words and lines. Changed bytes seldom get past a parser, but a changed type or size reaches the back end.

use fastrand::Rng;

/// Numbers at which sizes, shifts and conversions change their behaviour.
const NUMBERS: &str = "0 1 2 3 4 8 16 32 64 128 256 -1 7 31 33 63 255 1024 65536 1048576 2147483647 2147483648 \
                       -2147483648 4294967295 4294967296 9223372036854775807 -9223372036854775808 \
                       18446744073709551615 170141183460469231731687303715884105727 0.5 1e999";

/// Changes the first `size` bytes of `data`, and returns their new count, which is at most `most`.
pub fn mutate(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let text = String::from_utf8_lossy(&data[..size]).into_owned();
    let changed = match rng.u32(..16) {
        0..2 => None,
        2..5 => change_lines(&mut rng, &text, &text),
        5..9 => change_number(&mut rng, &text),
        9 => change_settings(&mut rng, &text),
        10 => drop_words(&mut rng, &text),
        _ => change_word(&mut rng, &text, &text),
    };
    match changed {
        Some(changed) => write(&changed, &mut data[..most]),
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
}

/// Writes `first` to `out` with a word or some lines of `second`, and returns the count of bytes.
pub fn cross(first: &[u8], second: &[u8], out: &mut [u8], seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let text = String::from_utf8_lossy(first);
    let donor = String::from_utf8_lossy(second);
    let change = if rng.u32(..4) == 0 { change_lines } else { change_word };
    write(change(&mut rng, &text, &donor).as_deref().unwrap_or(&text), out)
}

fn write(text: &str, out: &mut [u8]) -> usize {
    let size = text.len().min(out.len());
    out[..size].copy_from_slice(&text.as_bytes()[..size]);
    size
}

/// Splits `text` into names, numbers and single other characters. `64x32xf16` is `64`, `x`, `32`, `x` and `f16`.
fn words(mut text: &str) -> Vec<&str> {
    let mut words: Vec<&str> = Vec::new();
    while let Some(first) = text.chars().next() {
        let end = |goes_on: fn(char) -> bool| text[1..].find(|c| !goes_on(c)).map_or(text.len(), |at| at + 1);
        let length = match first {
            'x' if words.last().is_some_and(|word| is_number(word)) => 1,
            '0'..='9' => end(|c| c.is_ascii_digit()),
            'a'..='z' | 'A'..='Z' | '_' | '%' => end(|c| c.is_ascii_alphanumeric() || c == '_'),
            ' ' => end(|c| c == ' '),
            _ => first.len_utf8(),
        };
        let (word, rest) = text.split_at(length);
        words.push(word);
        text = rest;
    }
    words
}

fn is_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '%')
}

fn pick(rng: &mut Rng, words: &[&str], fits: impl Fn(usize) -> bool) -> Option<usize> {
    rng.choice((0..words.len()).filter(|&at| fits(at)).collect::<Vec<_>>())
}

/// Replaces one word, or that word everywhere, which keeps types and shapes in agreement.
fn replace<'a>(rng: &mut Rng, mut words: Vec<&'a str>, at: usize, new: &'a str, everywhere_in_8: u32) -> String {
    let old = std::mem::replace(&mut words[at], new);
    if rng.u32(..8) < everywhere_in_8 {
        words
            .iter_mut()
            .filter(|word| **word == old)
            .for_each(|word| *word = new);
    }
    words.concat()
}

fn change_number(rng: &mut Rng, text: &str) -> Option<String> {
    let words = words(text);
    let numbers = Vec::from_iter(NUMBERS.split_whitespace());
    let at = pick(rng, &words, |at| is_number(words[at]))?;
    // The small powers of two come first, and are the likeliest to leave a kernel valid.
    let choices = if rng.bool() { &numbers[..11] } else { &numbers };
    let new = rng.choice(choices)?;
    Some(replace(rng, words, at, new, 5))
}

fn change_settings(rng: &mut Rng, text: &str) -> Option<String> {
    let (settings, rest) = text.split_once('\n')?;
    let words = words(settings);
    let new = rng.u32(..64).to_string();
    let at = pick(rng, &words, |at| is_number(words[at]))?;
    Some(format!("{}\n{rest}", replace(rng, words, at, &new, 0)))
}

/// Replaces a word with one that `donor` has in like company: an op with an op, a type with a type.
fn change_word(rng: &mut Rng, text: &str, donor: &str) -> Option<String> {
    let (words, donor, names_only) = (words(text), words(donor), rng.u32(..8) > 0);
    let at = pick(rng, &words, |at| at > 1 && (is_name(words[at]) || !names_only))?;
    let company = rng.usize(1..=2);
    let new = pick(rng, &donor, |other| {
        other > 1
            && donor[other] != words[at]
            && donor[other - company..other] == words[at - company..at]
            && donor[other].starts_with('%') == words[at].starts_with('%')
            && (is_name(donor[other]) || !names_only)
    })?;
    Some(replace(rng, words, at, donor[new], 3))
}

fn drop_words(rng: &mut Rng, text: &str) -> Option<String> {
    let mut words = words(text);
    let at = rng.choice(0..words.len())?;
    words.drain(at..words.len().min(at + rng.usize(1..6)));
    Some(words.concat())
}

/// Removes a few lines, inserts a few of `donor`'s, or does both.
fn change_lines(rng: &mut Rng, text: &str, donor: &str) -> Option<String> {
    let mut lines = Vec::from_iter(text.split_inclusive('\n'));
    let donor = Vec::from_iter(donor.split_inclusive('\n'));
    let at = rng.choice(1..lines.len())?;
    let from = rng.choice(1..donor.len())?;
    let [removed, inserted] = rng.choice([[1, 0], [1, 0], [4, 0], [0, 1], [0, 1], [0, 4], [1, 1]])?;
    lines.splice(
        at..lines.len().min(at + removed),
        donor[from..].iter().take(inserted).copied(),
    );
    Some(lines.concat())
}
