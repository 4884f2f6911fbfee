import { useState } from "preact/hooks";
import { type Options, request, useJob, useRevision } from "../shared";

/** Reads the file a batch at a time while `wanted`. `step` counts up whenever there is more to show. */
export function useSurvey(uri: string, wanted = true) {
  const [step, setStep] = useState(0);
  const read = async ({ signal, onProgress }: Options) => {
    while (!signal?.aborted) {
      const progress = await request("values/advance", { uri }, { signal });
      setStep((last) => last + 1);
      if (progress.percentage === 100) return;
      onProgress?.(progress);
    }
  };
  return { step, reading: useJob(wanted ? read : undefined, [uri, useRevision()]) };
}
