import "./controls.css";
import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

/** A codicon, by its name. */
export function Icon({ name }: { name: string }) {
  return <span class={`codicon codicon-${name}`} aria-hidden="true" />;
}

interface ButtonProps {
  onClick(): void;
  icon?: string;
  /** The tooltip, and the name of a button that is only an icon. */
  title?: string;
  primary?: boolean;
  pressed?: boolean;
  disabled?: boolean;
  children?: ComponentChildren;
}

export function Button({ icon, primary, pressed, children, ...rest }: ButtonProps) {
  const look = primary ? "primary" : children ? "secondary" : "plain";
  return (
    <button type="button" class={look} aria-pressed={pressed} aria-label={children ? undefined : rest.title} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

interface Field<T> {
  /** What a screen reader calls it. Only a checkbox shows it. */
  label: string;
  value: T;
  onChange(value: T): void;
}

interface TextField extends Field<string> {
  placeholder?: string;
  rows?: number;
  onKeyDown?(event: KeyboardEvent): void;
}

/** One line, or a text area where it has `rows`. */
export function TextInput({ label, onChange, rows, ...rest }: TextField) {
  const shared = { "aria-label": label, spellcheck: false, ...rest };
  return rows ? (
    <textarea rows={rows} onInput={(event) => onChange(event.currentTarget.value)} {...shared} />
  ) : (
    <input type="text" onInput={(event) => onChange(event.currentTarget.value)} {...shared} />
  );
}

export function Checkbox({ label, value, onChange }: Field<boolean>) {
  return (
    <label class="checkbox">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}

export function Select<T extends string>({ label, value, onChange, options }: Field<T> & { options: readonly T[] }) {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value as T)}>
      {options.map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}

/** Shows the tab titled `value`, or else the first. A tab that is `false` is left out. */
export function Tabs({ label, value, onChange, tabs }: Field<string> & { tabs: Record<string, ComponentChildren> }) {
  const id = useId();
  const titles = Object.keys(tabs).filter((title) => tabs[title]);
  const shown = Math.max(titles.indexOf(value), 0);
  const step = (event: KeyboardEvent) => {
    const next = { ArrowLeft: shown - 1, ArrowRight: shown + 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    const index = (next + titles.length) % titles.length;
    onChange(titles[index]);
    document.getElementById(`${id}-${index}`)?.focus();
  };
  return (
    <>
      <div role="tablist" aria-label={label} onKeyDown={step}>
        {titles.map((title, index) => (
          <button
            key={title}
            id={`${id}-${index}`}
            type="button"
            role="tab"
            aria-selected={index === shown}
            tabIndex={index === shown ? 0 : -1}
            onClick={() => onChange(title)}
          >
            {title}
          </button>
        ))}
      </div>
      <div key={titles[shown]} role="tabpanel" class="stack fill" aria-labelledby={`${id}-${shown}`}>
        {tabs[titles[shown]]}
      </div>
    </>
  );
}
