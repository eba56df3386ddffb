//! Local images, as a model takes them.

use std::{io, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use imagesize::ImageType;
use latigo_sandbox::Rules;

use crate::files;

const MAX_IMAGE_BYTES: u64 = 20 << 20;

/// The file as a `data:` URL.
pub fn data_url(path: &Path, rules: Option<&Rules>) -> io::Result<String> {
    data_url_of(&files::read(&files::resolve(path, rules)?, MAX_IMAGE_BYTES)?)
}

pub fn data_url_of(bytes: &[u8]) -> io::Result<String> {
    let format = match imagesize::blob_size(bytes).and_then(|_| imagesize::image_type(bytes)) {
        Ok(ImageType::Png) => "png",
        Ok(ImageType::Jpeg) => "jpeg",
        Ok(ImageType::Gif) => "gif",
        Ok(ImageType::Webp) => "webp",
        _ => return Err(io::Error::new(io::ErrorKind::InvalidData, "it is not a PNG, JPEG, GIF or WebP image")),
    };
    Ok(format!("data:image/{format};base64,{}", BASE64_STANDARD.encode(bytes)))
}
