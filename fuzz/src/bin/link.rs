//! Share links. The setting says how much of the wrapping to add to the text, since no mutation of a whole link would
//! get past zlib's checksum.

#![no_main]

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use miniz_oxide::deflate::compress_to_vec_zlib;
use tilescope_fuzz::numbers;
use tilescope_protocol::Launch;
use tilescope_protocol::link::Link;

tilescope_fuzz::target!(check);

fn check(settings: &str, text: &str) -> bool {
    let fragment = match numbers(settings) {
        [0] => text.to_owned(),
        _ => format!(
            "v1={}",
            URL_SAFE_NO_PAD.encode(compress_to_vec_zlib(text.as_bytes(), 1))
        ),
    };
    let Ok(link) = Link::from_fragment(&fragment) else {
        return false;
    };
    assert_eq!(Link::from_fragment(&link.to_fragment()).as_ref(), Ok(&link));
    // The page reads a link's launch as soon as it opens.
    if let Some(Ok(launch)) = link.launch.as_deref().map(Launch::parse) {
        let reread = Launch::parse(&launch.to_json()).expect("a launch that was written can be read");
        assert_eq!((reread.programs(), reread.bytes()), (launch.programs(), launch.bytes()));
    }
    true
}
