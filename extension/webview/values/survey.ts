import { useState } from "preact/hooks";
import { type Options, request, useJob, useRevision } from "../shared";

/** Reads the file a batch at a time while `wanted`. `batches` is undefined until there is something to show. */
export function useSurvey(uri: string, wanted = true) {
  const revision = useRevision();
  const [read, setRead] = useState<{ revision: number; batches: number }>();
  const job = async ({ signal, onProgress }: Options) => {
    for (let batches = 0; !signal?.aborted; ) {
      const progress = await request("values/advance", { uri, batches }, { signal });
      batches = progress.batches;
      setRead({ revision, batches });
      if (progress.percentage === 100) return;
      onProgress?.(progress);
    }
  };
  const reading = useJob(wanted ? job : undefined, [uri, revision]);
  return { batches: read?.revision === revision ? read.batches : undefined, reading };
}
