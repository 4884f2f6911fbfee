import type { FileEvent } from "vscode-languageclient/node";

const BATCH_MS = 250;

/**
 * Passes file events on in batches, each a fixed time after its first event.
 * The language client would wait for a pause, which never comes while a training log is being written.
 */
export function batchFileEvents(send: (changes: FileEvent[]) => void) {
  let batch: FileEvent[] = [];
  const flush = () => {
    send(batch);
    batch = [];
  };
  return async (event: FileEvent) => {
    if (!batch.length) setTimeout(flush, BATCH_MS);
    batch.push(event);
  };
}
