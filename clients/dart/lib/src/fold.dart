import 'messages.dart';

const _agentEnded = {'AGENT_STATUS_DONE', 'AGENT_STATUS_ERROR', 'AGENT_STATUS_CANCELLED'};

/// A run, as far as the events given to [add] tell, by the rules that the API's `Event` documents.
class Fold {
  final Json _run = {};
  final _agents = <String, Json>{};
  final _uses = <(String, Object?), int>{}; // by agent and id, the index in `toolUses`
  // Deltas wait here, since adding each to its string would copy the whole text each time.
  final _deltas = <Json, StringBuffer>{};
  Json? _answering;

  /// The run so far. Later events change it in place.
  Run get run {
    _deltas.forEach((agent, text) => agent['output'] = '${agent['output'] ?? ''}$text');
    _deltas.clear();
    if (_answering case final agent?) _run['output'] = agent['output'] ?? '';
    return Run(_run);
  }

  /// Folds in the next event.
  void add(Event event) {
    late final agent = _agent(event.agentId);
    switch (event.json) {
      case {'textDelta': _}:
        (_deltas[agent] ??= StringBuffer()).write(event.textDelta);
      case {'textReset': _}:
        _deltas.remove(agent);
        agent['output'] = event.textReset;
      case {'agentStatus': final Json change}:
        _changeAgent(agent, change, event.json['time']);
      case {'approvalRequest': final Json use} ||
            {'toolCall': final Json use} ||
            {'toolResult': final Json use}:
        final uses = _list(agent, 'toolUses');
        final at = _uses[(event.agentId, use['id'])] ??= uses.length;
        at == uses.length ? uses.add(use) : uses[at] = use;
      case {'modelCall': final Json call}:
        _copy(call, agent, ['provider', 'model']);
      case {'failover': final Json failover}:
        _list(agent, 'failovers').add(failover);
      case {'usage': final Json record}:
        _addUsage(agent, record['usage']);
        _addUsage(_run, record['usage']);
      case {'started': {'run': final Json run}}:
        _run.addAll(run);
      case {'phase': final Json change}:
        _copy(change, _run, ['phase', 'status', if (change['error'] != null) 'error']);
        if (Run(_run).status.ended) _run['finishTime'] = event.json['time'];
      case {'plan': final Json plan}:
        _run['plan'] = plan;
      case {'notice': final Json notice}:
        _list(_run, 'notices').add(notice);
      case {'citations': final Json citations}:
        _copy(citations, _run, ['sources']);
    }
  }

  Json _agent(String id) => _agents.putIfAbsent(id, () {
        final Json agent = {'id': id};
        _list(_run, 'agents').add(agent);
        return agent;
      });

  void _changeAgent(Json agent, Json change, String? time) {
    agent.addAll(change);
    if (change case {'info': {'answers': true}}) _answering = agent;
    if (change['status'] == 'AGENT_STATUS_THINKING') agent['startTime'] ??= time;
    if (_agentEnded.contains(change['status'])) agent['finishTime'] = time;
  }
}

List<Json> _list(Json owner, String field) => ((owner[field] ??= <Json>[]) as List<dynamic>).cast();

/// Proto JSON leaves out a field that is at its default, so an absent field is copied too.
void _copy(Json from, Json to, List<String> fields) {
  for (final field in fields) {
    from.containsKey(field) ? to[field] = from[field] : to.remove(field);
  }
}

/// Counts are 64-bit, and so are strings in proto JSON. Flags are present only when true.
void _addUsage(Json owner, Json? more) {
  more?.forEach((field, value) {
    final Json total = owner['usage'] ??= <String, dynamic>{};
    total[field] = value is String ? '${int.parse(total[field] ?? '0') + int.parse(value)}' : value;
  });
}
