import { Await, Button, FindingBanner, host, Sentence, useRequest } from "../shared";

/** Whether the model would load, and who says so. It may take a build, so the rest of the panel does not wait. */
export function Soundness({ uri }: { uri: string }) {
  const answer = useRequest("soundness/verdict", { uri });
  return (
    <Await answer={answer}>
      {({ faults, sentences }) => (
        <>
          {faults.length > 0 && (
            <div class="findings">
              {faults.map(({ finding, file }) => (
                <FindingBanner key={finding.path + finding.message} finding={finding}>
                  {file && <Button onClick={() => host("openLine", file, finding.line ?? 1)}>Show the Setting</Button>}
                </FindingBanner>
              ))}
            </div>
          )}
          {sentences.map((sentence) => (
            <p key={sentence} class="muted soundness">
              <Sentence text={sentence} />
            </p>
          ))}
        </>
      )}
    </Await>
  );
}
