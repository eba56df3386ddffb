// The rows of a thread. Only those in sight have elements, so its length costs nothing.

import { useSignal } from "@preact/signals";
import { elementScroll, observeElementOffset, observeElementRect, Virtualizer } from "@tanstack/virtual-core";
import { ArrowDown } from "lucide-preact";
import type { RefObject } from "preact";
import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Conversation } from "../state/conversation.js";
import type { Row } from "../state/timeline.js";
import { IconButton } from "./controls.js";
import { RowView } from "./rows.js";

const GUESSED_ROW_HEIGHT = 56;
/** Within this many pixels of the end, the view follows what is added. */
const NEAR_END = 24;

export function Timeline({ conversation }: { conversation: Conversation }) {
  const rows = conversation.timeline.value.rows.value;
  const scroller = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer(scroller, rows);
  const { isFollowing, onScroll } = useFollowing(scroller);
  // While the end is followed, only the user may scroll up.
  virtualizer.shouldAdjustScrollPositionOnItemSizeChange = isFollowing.value ? () => false : undefined;
  const inSight = virtualizer.getVirtualItems();

  // Sending a message is a wish to see the answer.
  const lastSent = conversation.unread.value.at(-1);
  useLayoutEffect(() => {
    if (lastSent) isFollowing.value = true;
  }, [lastSent, isFollowing]);
  return (
    <div class="timeline-frame">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keys that scroll it need the focus */}
      <div ref={scroller} class="timeline" role="feed" aria-label="Timeline" tabIndex={0} onScroll={onScroll}>
        <div
          class="column"
          style={{ height: `${virtualizer.getTotalSize()}px`, paddingTop: `${inSight[0]?.start ?? 0}px` }}
        >
          {inSight.map(({ index, key }) => (
            <article
              key={key}
              ref={virtualizer.measureElement}
              data-index={index}
              aria-posinset={index + 1}
              aria-setsize={rows.length}
            >
              <RowView row={rows[index] as Row} conversation={conversation} />
            </article>
          ))}
        </div>
      </div>
      {!isFollowing.value && (
        <IconButton icon={ArrowDown} label="Go to the end" class="to-end" onClick={() => (isFollowing.value = true)} />
      )}
    </div>
  );
}

function useVirtualizer(scroller: RefObject<HTMLDivElement | null>, rows: readonly Row[]) {
  const [, setVersion] = useState(0);
  const options = {
    count: rows.length,
    getItemKey: useCallback((index: number) => rows[index]?.key ?? "", [rows]),
    getScrollElement: () => scroller.current,
    estimateSize: () => GUESSED_ROW_HEIGHT,
    overscan: 6,
    paddingStart: 12,
    paddingEnd: 20,
    scrollToFn: elementScroll,
    observeElementRect,
    observeElementOffset,
    onChange: () => setVersion((version) => version + 1),
  };
  const [virtualizer] = useState(
    () => new Virtualizer<HTMLDivElement, HTMLElement>({ ...options, initialOffset: rows.length * GUESSED_ROW_HEIGHT }),
  );
  virtualizer.setOptions(options);
  useLayoutEffect(() => virtualizer._didMount(), [virtualizer]);
  useLayoutEffect(() => virtualizer._willUpdate());
  return virtualizer;
}

/** Keeps the end in sight, until the user scrolls up. */
function useFollowing(scroller: RefObject<HTMLDivElement | null>) {
  const [isFollowing, lastTop] = [useSignal(true), useRef(0)];
  const onScroll = useCallback(() => {
    if (!scroller.current) return;
    const { scrollTop, scrollHeight, clientHeight } = scroller.current;
    const [distance, step] = [scrollHeight - scrollTop - clientHeight, scrollTop - lastTop.current];
    if (step < 0 && distance > 1) isFollowing.value = false;
    else if (step > 0 && distance < NEAR_END) isFollowing.value = true;
    lastTop.current = scrollTop;
  }, [scroller, isFollowing, lastTop]);
  const follow = useCallback(() => {
    // The user may have scrolled a moment ago, and the event comes only with the next frame.
    onScroll();
    const element = scroller.current;
    if (!element || !isFollowing.value) return;
    element.scrollTop = element.scrollHeight;
    lastTop.current = element.scrollTop;
  }, [scroller, isFollowing, lastTop, onScroll]);
  useLayoutEffect(follow);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(follow);
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, [scroller, follow]);
  return { isFollowing, onScroll };
}
