//! Images to send. They are read here and travel in the message, since the server may be on another machine.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use imagesize::ImageType;
use tokio::{process::Command, time::timeout};

use crate::Error;

const MAX_BYTES: u64 = 20 << 20;
const CLIPBOARD_PATIENCE: Duration = Duration::from_secs(5);
/// Programs that print the clipboard's image, under Wayland, X11 and macOS.
const CLIPBOARD_READERS: [&[&str]; 3] = [
    &["wl-paste", "--type", "image/png"],
    &["xclip", "-selection", "clipboard", "-target", "image/png", "-out"],
    &["pngpaste", "-"],
];

#[derive(Debug, Clone)]
pub(crate) struct Image {
    pub(crate) name: String,
    pub(crate) url: String,
}

impl Image {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
            Self::new(&path.file_name().unwrap_or_default().to_string_lossy(), &bytes)
        };
        read().map_err(|source| Error::Image { path: path.into(), source })
    }

    /// A file that is dropped on a terminal arrives as a paste of its path, which may be quoted.
    pub(crate) fn dropped(paste: &str) -> Option<Self> {
        let paste = Some(paste.trim()).filter(|paste| paste.len() < 4096)?;
        let unquoted = shlex::split(paste).filter(|words| words.len() == 1).and_then(|mut words| words.pop());
        let path_of = |text: &str| PathBuf::from(text.strip_prefix("file://").unwrap_or(text));
        let paths = [Some(paste), unquoted.as_deref()].into_iter().flatten().map(path_of);
        paths.filter(|path| path.is_absolute() && path.is_file()).find_map(|path| Self::read(&path).ok())
    }

    pub(crate) async fn from_clipboard() -> Result<Self, Error> {
        for reader in CLIPBOARD_READERS {
            let output = Command::new(reader[0]).args(&reader[1..]).stdin(Stdio::null()).kill_on_drop(true).output();
            if let Ok(Ok(output)) = timeout(CLIPBOARD_PATIENCE, output).await
                && let Ok(image) = Self::new("clipboard", &output.stdout)
            {
                return Ok(image);
            }
        }
        Err(Error::NoClipboardImage)
    }

    fn new(name: &str, bytes: &[u8]) -> io::Result<Self> {
        let format = match imagesize::image_type(bytes) {
            _ if bytes.len() as u64 > MAX_BYTES => return Err(io::Error::other("it is larger than 20 MiB")),
            Ok(ImageType::Png) => "png",
            Ok(ImageType::Jpeg) => "jpeg",
            Ok(ImageType::Gif) => "gif",
            Ok(ImageType::Webp) => "webp",
            _ => return Err(io::Error::other("it is not a PNG, JPEG, GIF or WebP image")),
        };
        Ok(Self { name: name.into(), url: format!("data:image/{format};base64,{}", BASE64_STANDARD.encode(bytes)) })
    }
}
