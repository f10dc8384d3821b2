/* Turns source into IR in one pass. README.md has the grammar. */
#include <stdlib.h>
#include <string.h>

#include "lexer.h"

enum {
    MAX_NESTING = 1000
};

struct parser {
    struct lexer lexer;
    struct program *program;
    struct function *function;
    char variables[MAX_SLOTS][MAX_NAME + 1]; /* by slot; empty for a temporary */
    int top;                                 /* the first free slot */
    int block, nesting;
};

static const struct binary_operator {
    const char *text;
    enum opcode op;
    int precedence;
} operators[] = {
    {"==", OP_EQ, 1}, {"!=", OP_NE, 1}, {"<", OP_LT, 1},   {"<=", OP_LE, 1},
    {">", OP_GT, 1},  {">=", OP_GE, 1}, {"+", OP_ADD, 2},  {"-", OP_SUB, 2},
    {"|", OP_OR, 2},  {"^", OP_XOR, 2}, {"*", OP_MUL, 3},  {"/", OP_DIV, 3},
    {"%", OP_MOD, 3}, {"&", OP_AND, 3}, {"<<", OP_SHL, 3}, {">>", OP_SHR, 3},
};

/* ---- Making IR ---- */

/* The result is valid until the next call. */
static struct instruction *emit(struct parser *p, struct position at, enum opcode op, int to, int a)
{
    struct program *program = p->program;
    program->code = grow(program->code, (size_t)program->length, 1, sizeof *program->code);
    program->code[program->length] = (struct instruction){
        .op = op,
        .to = to,
        .a = a,
        .b = NO_SLOT,
        .at = at,
        .function = (int)(p->function - program->functions),
        .block = p->block,
        .origin = program->length,
    };
    return &program->code[program->length++];
}

static int push_slot(struct parser *p)
{
    if (p->top == MAX_SLOTS)
        fail_at(p->lexer.file, p->lexer.token.at, "more than %d values are in use", MAX_SLOTS);
    p->variables[p->top++][0] = '\0';
    if (p->function->slots < p->top)
        p->function->slots = p->top;
    return p->top - 1;
}

static int push_constant(struct parser *p, struct position at, int64_t value)
{
    int slot = push_slot(p);
    emit(p, at, OP_CONST, slot, NO_SLOT)->value = value;
    return slot;
}

static int begin_block(struct parser *p, struct position start)
{
    struct function *function = p->function;
    p->block = function->block_count++;
    function->blocks = grow(function->blocks, (size_t)p->block, 1, sizeof *function->blocks);
    function->blocks[p->block].start = start;
    emit(p, p->lexer.token.at, OP_COUNT, NO_SLOT, NO_SLOT);
    return p->block;
}

/* ---- Names ---- */

static struct token take_name(struct parser *p)
{
    if (p->lexer.token.type != TOKEN_NAME)
        lexer_expected(&p->lexer, "a name");
    return lexer_take(&p->lexer);
}

static int find_variable(const struct parser *p, const char *name)
{
    for (int slot = p->top - 1; slot >= 0; slot--)
        if (strcmp(p->variables[slot], name) == 0)
            return slot;
    return NO_SLOT;
}

/* A function may be used before it is defined, so the first mention gives it its number. */
static int find_function(struct parser *p, const struct token *name)
{
    struct program *program = p->program;
    for (int number = 0; number < program->function_count; number++)
        if (strcmp(program->functions[number].name, name->text) == 0)
            return number;
    if (program->function_count == MAX_FUNCTIONS)
        fail_at(program->file, name->at, "more than %d functions", MAX_FUNCTIONS);
    struct function *function = &program->functions[program->function_count];
    strcpy(function->name, name->text);
    function->at = name->at;
    return program->function_count++;
}

/* ---- Expressions: each gives the slot that holds its value ---- */

static int parse_expression(struct parser *p, int min_precedence);

static void nest(struct parser *p)
{
    if (++p->nesting > MAX_NESTING)
        fail_at(p->lexer.file, p->lexer.token.at, "nested more than %d deep", MAX_NESTING);
}

/* Leaves the value in a new slot on top, even if it is a variable's. */
static int push_expression(struct parser *p)
{
    struct position at = p->lexer.token.at;
    int top = p->top;
    int value = parse_expression(p, 1);
    if (value != top)
        emit(p, at, OP_MOVE, push_slot(p), value);
    return top;
}

static int parse_call(struct parser *p, const struct token *name)
{
    int first = p->top;
    int count = 0;
    for (; !lexer_accept(&p->lexer, ")"); count++) {
        if (count > 0 && !lexer_accept(&p->lexer, ","))
            lexer_expected(&p->lexer, "',' or ')'");
        if (count == MAX_PARAMETERS)
            fail_at(p->lexer.file, p->lexer.token.at, "more than %d arguments", MAX_PARAMETERS);
        push_expression(p);
    }
    p->top = first;

    int variable = find_variable(p, name->text);
    bool direct = variable == NO_SLOT;
    int value = direct ? find_function(p, name) : p->function->call_sites++;
    if (!direct)
        emit(p, name->at, OP_RECORD_TARGET, NO_SLOT, variable)->value = value;
    struct instruction *call =
        emit(p, name->at, direct ? OP_CALL : OP_CALL_INDIRECT, push_slot(p), variable);
    call->value = value;
    call->arguments = count;
    return first;
}

static int parse_operand(struct parser *p)
{
    struct position at = p->lexer.token.at;
    if (p->lexer.token.type == TOKEN_NUMBER)
        return push_constant(p, at, lexer_take(&p->lexer).value);
    if (lexer_accept(&p->lexer, "(")) {
        int value = parse_expression(p, 1);
        lexer_expect(&p->lexer, ")");
        return value;
    }
    if (lexer_accept(&p->lexer, "-")) {
        int result = push_constant(p, at, 0);
        int value = parse_operand(p);
        emit(p, at, OP_SUB, result, result)->b = value;
        p->top = result + 1;
        return result;
    }
    if (p->lexer.token.type != TOKEN_NAME)
        lexer_expected(&p->lexer, "an expression");
    struct token name = lexer_take(&p->lexer);
    if (lexer_accept(&p->lexer, "("))
        return parse_call(p, &name);
    int variable = find_variable(p, name.text);
    return variable != NO_SLOT ? variable : push_constant(p, at, find_function(p, &name));
}

static const struct binary_operator *next_operator(const struct parser *p, int min_precedence)
{
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
        if (operators[i].precedence >= min_precedence && lexer_sees(&p->lexer, operators[i].text))
            return &operators[i];
    return NULL;
}

static int parse_expression(struct parser *p, int min_precedence)
{
    nest(p);
    int top = p->top;
    int left = parse_operand(p);
    for (const struct binary_operator *next; (next = next_operator(p, min_precedence));) {
        struct position at = lexer_take(&p->lexer).at;
        bool literal = p->lexer.token.type == TOKEN_NUMBER;
        int right = parse_expression(p, next->precedence + 1);
        if ((next->op == OP_DIV || next->op == OP_MOD) && !literal)
            emit(p, at, OP_RECORD_DIVISOR, NO_SLOT, right)->value = p->function->division_sites++;
        p->top = top;
        emit(p, at, next->op, push_slot(p), left)->b = right;
        left = top;
    }
    p->nesting--;
    return left;
}

/* ---- Statements ---- */

static void parse_body(struct parser *p);

/* Parses a condition, and gives the label that is jumped to when it fails. */
static int parse_condition(struct parser *p, struct position at)
{
    int top = p->top;
    int value = parse_expression(p, 1);
    emit(p, at, OP_JUMP_UNLESS, NO_SLOT, value)->value = p->function->labels;
    p->top = top;
    return p->function->labels++;
}

static void parse_if(struct parser *p, struct position at)
{
    int skip = parse_condition(p, at);
    parse_body(p);
    if (lexer_sees(&p->lexer, "else")) {
        int otherwise = skip;
        skip = p->function->labels++;
        emit(p, lexer_take(&p->lexer).at, OP_JUMP, NO_SLOT, NO_SLOT)->value = skip;
        emit(p, at, OP_LABEL, NO_SLOT, NO_SLOT)->value = otherwise;
        parse_body(p);
    }
    emit(p, at, OP_LABEL, NO_SLOT, NO_SLOT)->value = skip;
}

static void parse_while(struct parser *p, struct position at)
{
    int again = p->function->labels++;
    emit(p, at, OP_LABEL, NO_SLOT, NO_SLOT)->value = again;
    int done = parse_condition(p, at);
    parse_body(p);
    emit(p, at, OP_JUMP, NO_SLOT, NO_SLOT)->value = again;
    emit(p, at, OP_LABEL, NO_SLOT, NO_SLOT)->value = done;
}

static void parse_assignment_or_call(struct parser *p)
{
    if (p->lexer.token.type != TOKEN_NAME)
        lexer_expected(&p->lexer, "a statement");
    struct token name = lexer_take(&p->lexer);
    if (lexer_accept(&p->lexer, "(")) {
        parse_call(p, &name);
        return;
    }
    lexer_expect(&p->lexer, "=");
    int variable = find_variable(p, name.text);
    if (variable == NO_SLOT)
        fail_at(p->lexer.file, name.at, "'%s' is not a variable; declare it with var", name.text);
    emit(p, name.at, OP_MOVE, variable, parse_expression(p, 1));
}

static void parse_simple_statement(struct parser *p, struct position at)
{
    int top = p->top;
    if (lexer_accept(&p->lexer, "var")) {
        struct token name = take_name(p);
        lexer_expect(&p->lexer, "=");
        strcpy(p->variables[push_expression(p)], name.text);
        top++;
    } else if (lexer_accept(&p->lexer, "return")) {
        emit(p, at, OP_RETURN, NO_SLOT, parse_expression(p, 1));
    } else if (lexer_accept(&p->lexer, "print")) {
        emit(p, at, OP_PRINT, NO_SLOT, parse_expression(p, 1));
    } else {
        parse_assignment_or_call(p);
    }
    lexer_expect(&p->lexer, ";");
    p->top = top;
}

/* Parses up to and including the closing brace. */
static void parse_statements(struct parser *p, int block)
{
    nest(p);
    bool branched = false;
    while (!branched && !lexer_sees(&p->lexer, "}")) {
        struct position at = p->lexer.token.at;
        branched = true;
        if (lexer_accept(&p->lexer, "if")) {
            parse_if(p, at);
        } else if (lexer_accept(&p->lexer, "while")) {
            parse_while(p, at);
        } else {
            branched = lexer_sees(&p->lexer, "return");
            parse_simple_statement(p, at);
        }
    }
    /* What follows a branch may run less often than what came before, so it is a new block.
     * It starts right after the branch: llvm-cov counts a line as run if it begins in a block
     * that ran. */
    if (!lexer_accept(&p->lexer, "}"))
        parse_statements(p, begin_block(p, p->lexer.end));
    p->function->blocks[block].end = p->lexer.end;
    p->nesting--;
}

static void parse_body(struct parser *p)
{
    int top = p->top;
    int outer = p->block;
    int block = begin_block(p, p->lexer.token.at);
    lexer_expect(&p->lexer, "{");
    parse_statements(p, block);
    p->top = top;
    p->block = outer;
}

/* ---- Functions ---- */

static void parse_function(struct parser *p)
{
    lexer_expect(&p->lexer, "fn");
    struct token name = take_name(p);
    struct function *function = &p->program->functions[find_function(p, &name)];
    if (function->defined)
        fail_at(p->lexer.file, name.at, "'%s' is already defined", name.text);
    function->defined = true;
    function->at = name.at;
    function->first = p->program->length;
    p->function = function;
    p->top = 0;

    lexer_expect(&p->lexer, "(");
    for (; !lexer_accept(&p->lexer, ")"); function->parameters++) {
        if (function->parameters > 0 && !lexer_accept(&p->lexer, ","))
            lexer_expected(&p->lexer, "',' or ')'");
        struct token parameter = take_name(p);
        if (function->parameters == MAX_PARAMETERS)
            fail_at(p->lexer.file, parameter.at, "more than %d parameters", MAX_PARAMETERS);
        strcpy(p->variables[push_slot(p)], parameter.text);
    }
    parse_body(p);
    if (p->program->code[p->program->length - 1].op != OP_RETURN) {
        struct position brace = {p->lexer.end.line, p->lexer.end.column - 1};
        emit(p, brace, OP_RETURN, NO_SLOT, push_constant(p, brace, 0));
    }
    function->length = p->program->length - function->first;
}

static void check_uses(struct program *program)
{
    program->main = -1;
    for (int number = 0; number < program->function_count; number++) {
        const struct function *function = &program->functions[number];
        if (!function->defined)
            fail_at(program->file, function->at, "'%s' is not defined", function->name);
        if (strcmp(function->name, "main") == 0 && function->parameters == 0)
            program->main = number;
    }
    if (program->main < 0)
        fail_at(program->file, (struct position){1, 1}, "the program needs a 'fn main()'");
    for (int i = 0; i < program->length; i++)
        if (program->code[i].op == OP_CALL)
            check_call(program, &program->code[i], program->code[i].value);
}

void check_call(const struct program *program, const struct instruction *call, int64_t callee)
{
    if (callee < 0 || callee >= program->function_count)
        fail_at(program->file, call->at, "%lld is not a function", (long long)callee);
    const struct function *function = &program->functions[callee];
    if (function->parameters != call->arguments)
        fail_at(program->file, call->at, "'%s' takes %d argument%s, not %d", function->name,
                function->parameters, function->parameters == 1 ? "" : "s", call->arguments);
}

void parse_program(struct program *program, const char *file, const char *text)
{
    struct parser parser = {.program = program};
    program->file = file;
    program->text = text;
    lexer_start(&parser.lexer, file, text);
    while (parser.lexer.token.type != TOKEN_END)
        parse_function(&parser);
    check_uses(program);
}

void free_program(struct program *program)
{
    for (int number = 0; number < program->function_count; number++)
        free(program->functions[number].blocks);
    free(program->code);
}
