//! Which release's rules apply to TritonGPU IR.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Release {
    V3_6,
    #[default]
    V3_9,
}

impl Release {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::V3_6 => "3.6",
            Self::V3_9 => "3.9",
        }
    }

    /// The release whose rules are nearest to those of a version such as `3.6.0`, if that is a version.
    pub(crate) fn nearest(version: &str) -> Option<Self> {
        let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
        let major = numbers.next()??;
        let minor = numbers.next()??;
        Some(if (major, minor) <= (3, 6) {
            Self::V3_6
        } else {
            Self::V3_9
        })
    }

    /// The release that wrote this IR, as far as its spelling tells. Most files for AMD do not tell.
    pub(crate) fn of_text(text: &str) -> Self {
        // Triton gives every function this attribute, and people who write IR by hand do not.
        let is_tritons = text.contains("noinline");
        let lacks_cluster_flag = text.contains("\"cuda:") && !text.contains("ttng.two-ctas");
        let counts_wmma_warps = text.contains("amd_wmma") && !text.contains("ctaLayout");
        if is_tritons && (lacks_cluster_flag || counts_wmma_warps || text.contains("evictionPolicy =")) {
            Self::V3_6
        } else {
            Self::V3_9
        }
    }
}
