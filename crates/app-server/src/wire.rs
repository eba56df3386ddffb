//! The two ways that messages travel on a socket: as lines, or as WebSocket frames.

use std::{io, pin::Pin};

use futures::{Sink, SinkExt, Stream, StreamExt, TryStreamExt, future, sink, stream};
use latigo_launch::framing::MAX_LINE_BYTES;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message},
};

/// The connection is over when `incoming` ends. `outgoing` takes any number of whole lines at a time.
pub(crate) struct Wire {
    pub(crate) incoming: Pin<Box<dyn Stream<Item = Vec<u8>> + Send>>,
    pub(crate) outgoing: Pin<Box<dyn Sink<Vec<u8>, Error = io::Error> + Send>>,
}

impl Wire {
    pub(crate) fn lines(io: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        let (reader, writer) = tokio::io::split(io);
        let incoming = stream::unfold(Some(BufReader::new(reader)), |reader| async move {
            let (mut reader, mut line) = (reader?, Vec::new());
            (&mut reader).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).await.ok()?;
            // A line that is too long is passed on to be refused, and is the last.
            let is_whole = line.pop_if(|last| *last == b'\n').is_some();
            Some((line, is_whole.then_some(reader)))
        });
        let outgoing = sink::unfold(writer, |mut writer, lines: Vec<u8>| async move {
            writer.write_all(&lines).await.map(|()| writer)
        });
        Self { incoming: Box::pin(incoming), outgoing: Box::pin(outgoing) }
    }

    pub(crate) fn websocket(socket: WebSocketStream<impl AsyncRead + AsyncWrite + Send + Unpin + 'static>) -> Self {
        let (outgoing, incoming) = socket.split();
        let incoming = incoming.try_filter(|message| future::ready(message.is_text() || message.is_binary()));
        let incoming = incoming.scan((), |(), message| {
            future::ready(match message {
                Ok(message) => Some(message.into_data().into()),
                // What stands in for it is refused in the words that a long line is.
                Err(tungstenite::Error::Capacity(_)) => Some(vec![0; MAX_LINE_BYTES + 1]),
                Err(_) => None,
            })
        });
        let outgoing = outgoing.sink_map_err(io::Error::other).with_flat_map(|lines: Vec<u8>| {
            let frames: Vec<_> = String::from_utf8_lossy(&lines).lines().map(|line| Ok(Message::text(line))).collect();
            stream::iter(frames)
        });
        Self { incoming: Box::pin(incoming), outgoing: Box::pin(outgoing) }
    }
}
