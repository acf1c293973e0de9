// What the server sends, as docs/page.md and docs/ollama.md describe it, and the two libraries.

interface DevicePart {
  id: string;
  identity: string;
  name: string;
  layers: number;
  bytes: number;
  weight_bytes: number;
  kv_cache_bytes: number;
  budget_bytes: number | null;
  verification: string | null;
}

interface RunningModel {
  name: string;
  context_length: number;
  devices: DevicePart[];
  notices: string[];
}

interface Status {
  has_fixed_model: boolean;
  generated_tokens: number;
  processing: number;
  waiting: number;
  models: RunningModel[];
}

interface StoredModel {
  name: string;
  size: number;
  digest: string;
  details: { family: string; parameter_size: string; quantization_level: string };
}

interface Device {
  id: string;
  identity: string;
  name: string;
  driver: string;
  kind: string;
  is_gpu: boolean;
  total_bytes: number | null;
  others_bytes: number | null;
  has_passed: boolean;
  rejections: string[];
}

interface Finding {
  id: string;
  severity: string;
  evidence: string;
  fix: string;
}

interface Fit {
  context: number;
  fits: boolean;
  is_default: boolean;
  problem: string | null;
  devices: DevicePart[];
}

declare const marked: { use(extension: object): void; parse(text: string): string };
declare const DOMPurify: { sanitize(html: string, options: object): DocumentFragment };
