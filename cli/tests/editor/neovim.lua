-- Drives `tilescope lsp` from Neovim's own client, in a folder that holds the package of cli/tests/command/editor.rs.

local function wait_for(what, condition)
  assert(vim.wait(120000, condition, 20), "never saw " .. what .. " in " .. vim.inspect(vim.diagnostic.get(0)))
end

local function with_code(code)
  return vim.tbl_filter(function(found) return found.code == code end, vim.diagnostic.get(0))
end

-- The first place where `text` is, counted from 0.
local function place(text)
  for number, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    local column = line:find(text, 1, true)
    if column then
      return { line = number - 1, character = select(2, vim.str_utfindex(line, column - 1)) }, column - 1
    end
  end
  error("the buffer has no " .. text)
end

local function main()
  vim.cmd("edit pkg/kernels.py")
  local id = vim.lsp.start_client({
    name = "tilescope",
    cmd = { vim.env.TILESCOPE_BIN, "lsp", "--playground", "http://localhost:7878/" },
    handlers = { ["window/showDocument"] = function() return { success = true } end, ["window/showMessage"] = function() end },
  })
  vim.lsp.buf_attach_client(0, id)
  local function ask(method, parameters)
    parameters.textDocument = { uri = vim.uri_from_bufnr(0) }
    local answer = assert(vim.lsp.buf_request_sync(0, method, parameters, 120000))[id]
    assert(not (answer.error or answer.err), vim.inspect(answer))
    return answer.result
  end
  local function action(text, title)
    local range = { start = place(text), ["end"] = place(text) }
    local actions = ask("textDocument/codeAction", { range = range, context = { diagnostics = {} } })
    return assert(vim.tbl_filter(function(each) return each.title:find(title) end, actions)[1], vim.inspect(actions))
  end

  -- Each kernel is checked, for the project's target. An error that may come from a guess is no error.
  wait_for("a warning", function() return #with_code("fp64-promotion") == 1 end)
  assert(with_code("fp64-promotion")[1].severity == vim.diagnostic.severity.WARN)
  local errors = vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
  local undefined, byte_column = place("undefined")
  assert(#errors == 1 and errors[1].lnum == undefined.line and errors[1].col == byte_column, vim.inspect(errors))
  local skipped = vim.diagnostic.get(0, { severity = vim.diagnostic.severity.INFO })
  assert(#skipped == 1 and skipped[1].message:find("`guessed` was not checked"), vim.inspect(skipped))

  -- A syntax error, typed and not saved, hides nothing.
  vim.api.nvim_buf_set_lines(0, 3, 3, true, { "def host(x:", "" })
  wait_for("a syntax error", function() return #with_code("syntax") > 0 end)
  assert(#with_code("fp64-promotion") == 1 and #with_code("undefined-name") == 1)

  local hover = ask("textDocument/hover", { position = place("tile, tile") }).contents.value
  assert(hover:find("tile : tensor<64x64xf16>", 1, true) and hover:find("layout: "), hover)
  local whole = { start = { line = 0, character = 0 }, ["end"] = { line = 99, character = 0 } }
  local hints = ask("textDocument/inlayHint", { range = whole })
  assert(#hints == 1 and hints[1].label:find("^v_mfma") and hints[1].position.line == place("tl.dot").line, vim.inspect(hints))
  local defined = ask("textDocument/definition", { position = place("square(SIDE") })
  assert(defined.uri:find("pkg/helpers.py$") and defined.range.start.line == 4, vim.inspect(defined))
  local completions = ask("textDocument/completion", { position = place("dot(") })
  assert(#vim.tbl_filter(function(item) return item.label == "dot_scaled" end, completions) == 1)

  local open = action("tl.dot", "playground").command
  vim.fn.writefile({ ask("workspace/executeCommand", { command = open.command, arguments = open.arguments }) }, "address")

  -- The warning goes when its code is allowed, and again when it is fixed.
  local warned = vim.api.nvim_buf_get_lines(0, 0, -1, true)
  for _, title in ipairs({ "^Allow `fp64%-promotion`", "f32" }) do
    vim.api.nvim_buf_set_lines(0, 0, -1, true, warned)
    wait_for("the warning", function() return #with_code("fp64-promotion") == 1 end)
    vim.lsp.util.apply_workspace_edit(action("half = ", title).edit, "utf-16")
    wait_for("the warning go", function() return #with_code("fp64-promotion") == 0 end)
  end
  vim.cmd("write")
end

local passed, problem = xpcall(main, debug.traceback)
io.stderr:write(problem or "")
vim.cmd(passed and "qall!" or "cquit")
