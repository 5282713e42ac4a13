import { describe, expect, it } from 'vitest';
import { parseMatrix } from './matrix.ts';

describe('a matrix', () => {
  it.each([
    '2 3\n1.5\n2\n3\n4\n5\n6\n',
    '2 3 0\n1.5\n2\n3\n4\n5\n6',
    '2 3\n1.5 2 3\n4 5 6',
    '# times\n 1.5   2 3\n\n4\t5\t6e0\n',
    '2,3,\n1.5, 2, 3\n"4","5","6"\n,,',
    '1,5;2;3\n4;5;6',
    '1,5\t2\t3\n4\t5\t6',
  ])('is read from %j', (text) => {
    expect(parseMatrix(text)).toEqual({ tasks: 2, machines: 3, load: [1.5, 2, 3, 4, 5, 6] });
  });

  it('may begin with a task that has whole times, and may bar a machine', () => {
    expect(parseMatrix('7 2\n0 inf')).toEqual({ tasks: 2, machines: 2, load: [7, 2, 0, Infinity] });
  });

  it('may have one machine', () => {
    expect(parseMatrix('2 1\n3\n4')).toEqual({ tasks: 2, machines: 1, load: [3, 4] });
  });

  it.each([
    ['', 'holds no times'],
    ['512 16 0', 'line 1: this looks like a size line'],
    ['1\n2\n3\n4', 'line 1: one time a line does not show'],
    ['2 2\n1\n2\n3', 'line 1: the size is 2 tasks by 2 machines, but 3 lines'],
    ['3 4\n1 2 3\n1 2 3\n1 2 3\n1 2 3', 'line 1: the size is 3 tasks by 4 machines'],
    ['2 2\n1 2\n3 4', 'write it as "2 2 0", and if not, put a line "3 2 0" first'],
    ['9 2\n1.5 2.5\n3.5 4.5', 'line 1: this could be the size or a task'],
    ['1 2 3 4\n1 2 3 4\n1 2 3', 'line 3: it has 3 times where line 1 has 4'],
    ['1,2,3,4\n1,,3,4', 'line 2: a cell is empty'],
    ['1.5,2\n#N/A,3', 'line 2: "#N/A" is not a time'],
    ['fast slow\n1 2', 'line 1: "fast" is not a time'],
    ['1.5 2\n1 -2', 'line 2: "-2" is negative'],
    ['1.5 1e308', 'line 1: "1e308" is too large'],
    ['1,500;2\n3;4', 'line 1: "1,500" could be'],
    ['2 2\n1\n2\ninf\ninf', 'line 4: this task can run nowhere'],
  ])('is refused as %j', (text, message) => {
    expect(() => parseMatrix(text)).toThrow(message);
  });
});
