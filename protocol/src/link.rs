//! Share links: a playground's state, packed into a URL fragment so that no server sees the kernel.
//!
//! A fragment is `v1=` and then JSON, compressed with zlib and written in URL-safe base64. Links must open in every
//! later release, so fields may be added but never changed, and names of targets and panes are plain strings.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use miniz_oxide::inflate::TINFLStatus;
use serde::{Deserialize, Serialize};

/// The most that a link may unpack to, in bytes.
pub const MAX_BYTES: usize = 8 << 20;

/// The language of a link's source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    /// Triton IR.
    #[default]
    Ir,
    /// Triton Python.
    Python,
}

/// The compiler options of a link. One that is absent is left to the compiler.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    pub target: Option<String>,
    pub num_warps: Option<u32>,
    pub num_stages: Option<u32>,
    pub matrix_instr_size: Option<u32>,
}

/// What a link holds. It has no place for a runner, a token or a request to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Link {
    pub language: Language,
    pub source: String,
    #[serde(default)]
    pub options: Options,
    /// The launch file as the user typed it, which need not be valid. Absent where the proposed launch is used.
    #[serde(default)]
    pub launch: Option<String>,
    /// For Python: the kernel, argument types and constants, in the form of `source.json`. Absent where they are guessed.
    #[serde(default)]
    pub specialization: Option<serde_json::Value>,
    /// For Python: the modules that it imports, by paths such as `package/helpers.py`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// What is set for each of the file's kernels, where `launch` and `specialization` cannot say it all. Those two then
    /// describe the chosen kernel, for a page that does not know this field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernels: Option<serde_json::Value>,
    /// The options that the user picked, which a pasted kernel gets. Only the user's own drafts and address have them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picked: Option<Options>,
    /// The names of the open panes.
    #[serde(default)]
    pub panes: Vec<String>,
}

/// Why a fragment could not be opened.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkError {
    NotALink,
    NewerVersion(u32),
    CutOff,
    TooLarge,
    Unreadable(String),
}

impl fmt::Display for LinkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotALink => write!(f, "This address does not end in a Tilescope link."),
            Self::NewerVersion(version) => write!(f, "This link is of version {version}, from a newer Tilescope."),
            Self::CutOff => {
                write!(
                    f,
                    "This link is cut off or damaged. Ask for it again: some apps shorten long links."
                )
            }
            Self::TooLarge => write!(f, "This link unpacks to more than the limit of {} MB.", MAX_BYTES >> 20),
            Self::Unreadable(reason) => write!(f, "This link cannot be read: {reason}."),
        }
    }
}

impl std::error::Error for LinkError {}

impl Link {
    pub fn new(language: Language, source: impl Into<String>) -> Self {
        Self {
            language,
            source: source.into(),
            ..Self::default()
        }
    }

    /// The URL fragment, without its `#`.
    pub fn to_fragment(&self) -> String {
        pack(&serde_json::to_vec(self).expect("a link has only string keys"))
    }

    /// Reads a URL fragment, without its `#`.
    pub fn from_fragment(fragment: &str) -> Result<Self, LinkError> {
        let (version, payload) = fragment.split_once('=').unwrap_or((fragment, ""));
        match version.strip_prefix('v').and_then(|number| number.parse().ok()) {
            Some(1) => {}
            Some(newer @ 2..) => return Err(LinkError::NewerVersion(newer)),
            _ => return Err(LinkError::NotALink),
        }
        let packed = URL_SAFE_NO_PAD.decode(payload).map_err(|_| LinkError::CutOff)?;
        // zlib ends in a checksum, so a link cut at any point is noticed.
        let json = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&packed, MAX_BYTES).map_err(|error| {
            if error.status == TINFLStatus::HasMoreOutput {
                LinkError::TooLarge
            } else {
                LinkError::CutOff
            }
        })?;
        let json = String::from_utf8(json).map_err(|error| LinkError::Unreadable(error.to_string()))?;
        serde_json::from_str(&json).map_err(|error| LinkError::Unreadable(error.to_string()))
    }
}

fn pack(json: &[u8]) -> String {
    format!(
        "v1={}",
        URL_SAFE_NO_PAD.encode(miniz_oxide::deflate::compress_to_vec_zlib(json, 9))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Link {
        Link {
            language: Language::Python,
            source: "# größe ≤ 16 🙂\r\nimport triton\n".into(),
            options: Options {
                target: Some("gfx942".into()),
                num_warps: Some(8),
                ..Options::default()
            },
            launch: Some("{\"grid\": [".into()),
            specialization: Some(serde_json::json!({"constants": {"BLOCK": 64}})),
            files: [("a/b.py".into(), "N = 1\n".into())].into(),
            kernels: Some(serde_json::json!({"chosen": "k"})),
            picked: Some(Options {
                num_warps: Some(8),
                ..Options::default()
            }),
            panes: vec!["run".into(), "pipeline".into()],
        }
    }

    #[test]
    fn a_link_comes_back_unchanged() {
        assert_eq!(Link::from_fragment(&sample().to_fragment()), Ok(sample()));
    }

    #[test]
    fn a_link_cut_at_any_point_says_so() {
        let fragment = sample().to_fragment();
        for end in "v1".len()..fragment.len() {
            assert_eq!(
                Link::from_fragment(&fragment[..end]),
                Err(LinkError::CutOff),
                "cut at {end}"
            );
        }
    }

    #[test]
    fn unknown_fields_are_ignored() {
        let link = Link::from_fragment(&pack(br#"{"language": "ir", "source": "x", "later": 1}"#)).unwrap();
        assert_eq!(
            link,
            Link {
                source: "x".into(),
                ..Link::default()
            }
        );
    }

    #[test]
    fn other_fragments_are_refused_with_their_reason() {
        assert_eq!(Link::from_fragment("v2=abc"), Err(LinkError::NewerVersion(2)));
        assert_eq!(Link::from_fragment("section"), Err(LinkError::NotALink));
        assert_eq!(
            Link::from_fragment(&pack(&vec![b' '; MAX_BYTES + 1])),
            Err(LinkError::TooLarge)
        );
        assert!(matches!(
            Link::from_fragment(&pack(b"[]")),
            Err(LinkError::Unreadable(_))
        ));
    }
}
