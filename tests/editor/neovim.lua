-- Run on a workspace with the documented set-up loaded. Prints what Neovim received, as JSON.
vim.cmd.edit("run.py")
assert(vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end), "no diagnostics came")
local client = vim.lsp.get_clients({ name = "weightlint" })[1]

local function ask(method, needle)
  assert(vim.fn.search(needle, "w") > 0)
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  return assert(client:request_sync(method, params, 60000)).result
end

local found = vim.diagnostic.get(0)[1]
local seen = {
  code = found.code,
  underlined = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})[1],
  hover = ask("textDocument/hover", "ckpt\\[").contents.value,
  labels = vim.tbl_map(function(item) return item.label end, ask("textDocument/completion", "modle").items),
}
vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
assert(vim.wait(60000, function() return #vim.diagnostic.get(0) == 0 end), "the fix did not clear it")
seen.fixed = vim.api.nvim_get_current_line()
io.stdout:write(vim.json.encode(seen))
client:stop()
